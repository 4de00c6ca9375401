"""Every option of the protocol, and the mistakes that can be made with them."""

import numpy as np
import oracle
import pytest

import gpu_topk

CHOICES = {
    "tie_break": ["prefer_smaller_index", "prefer_larger_index"],
    "determinism": ["gpu_to_gpu", "run_to_run"],
    "output_ordering": ["stable_sorted", "ranked", "by_index"],
    "nan": ["greatest", "omit"],
    "magnitude": [False, True],
    "threshold": [0, 1.5, np.float32(2)],
    "backend": ["auto", "cpu"],
    "timeout_ms": [60000],
}


@pytest.mark.parametrize("seed", range(40))
def test_random_combinations(either, seed):
    rng = np.random.default_rng(seed)
    shape = tuple(rng.integers(1, 40 if seed % 8 == 0 else 9, rng.integers(1, 4)))
    axis, largest = int(rng.integers(len(shape))), bool(rng.integers(2))
    x = np.where(rng.random(shape) < 0.05, np.nan, oracle.ties(shape, seed=seed)).astype("f4")
    n, rows = shape[axis], shape[:axis] + shape[axis + 1 :]
    options = {name: among[rng.integers(len(among))] for name, among in CHOICES.items() if rng.random() < 0.4}
    k, starts = rng.integers(0, n + 2, rows), rng.integers(0, n // 2 + 1, rows)
    lengths = rng.integers(0, n - starts + 1, rows)
    mask, ids = rng.random(shape) < 0.8, rng.integers(-1, 20, shape)

    place = gpu_topk.shared_copy if seed % 2 else np.array
    arrays = {"mask": place(mask), "ids": place(ids), "starts": starts, "lengths": lengths}
    result = either.topk(place(x), k, axis, largest, **arrays, **options)

    position = np.indices(shape)[axis] - np.expand_dims(starts, axis)
    allowed = mask & (ids != -1) & (position >= 0) & (position < np.expand_dims(lengths, axis))
    values, indices = oracle.topk(x, k, axis, largest, allowed, **options)
    labels = np.where(indices < 0, -1, np.take_along_axis(ids, indices, axis))
    counts = np.asarray((indices >= 0).sum(axis))
    oracle.assert_same((*result, result.ids, result.counts), (values, indices, labels, counts))


def test_a_flat_mask_and_flat_ids_lie_along_the_axis(either):
    x, mask = oracle.ties((5, 5)), np.array([True, False, True, True, False])
    result = either.topk(x, 2, 0, mask=mask, ids=np.arange(5, dtype="u2") + 100)
    oracle.assert_same(result, oracle.topk(x, 2, 0, allowed=mask[:, None]))
    assert (result.ids == result.indices + 100).all()


@pytest.mark.parametrize("shape", [(3, 1, 70), (1, 4, 1), (4, 70), (1, 1, 70)])
def test_a_mask_broadcasts(either, shape):
    for axis in range(3):
        oracle.check(either, oracle.ties((3, 4, 70)), 3, axis, mask=oracle.ties(shape, seed=5) > -2)


def test_packed_masks(either):
    x = np.arange(80.0).reshape(2, 40)
    words = np.array([[0b101, 0], [0, -(2**31) + 2]], "i4")
    assert either.topk(x, 2, mask_bits=words).indices.tolist() == [[2, 0], [33, -1]]
    assert either.topk(x, 2, mask_bits=words[0].tobytes()).indices.tolist() == [[2, 0], [2, 0]]


def test_one_window_serves_all_rows(either):
    assert either.topk(np.arange(12).reshape(2, 6), 1, starts=1, lengths=2).indices.tolist() == [[2], [2]]


def test_packed_rows(either):
    result = either.topk(np.array([1, 5, 3, 6, 2]), 2, offsets=[0, 3, 3, 5], ids=np.arange(5) * 10)
    assert result.indices.tolist() == [[1, 2], [-1, -1], [0, 1]]
    assert result.ids.tolist() == [[10, 20], [-1, -1], [30, 40]]
    assert result.counts.tolist() == [2, 0, 2]


def test_logsumexp_goes_by_the_window_and_the_mask(either):
    x = oracle.ties((9, 2, 3))
    result = either.topk(x, 1, 0, logsumexp=True, starts=1, mask=np.arange(9) != 4, threshold=99)
    np.testing.assert_allclose(result.logsumexp, np.logaddexp.reduce(np.delete(x, [0, 4], 0)), atol=2e-5)
    assert either.topk(x, 1).logsumexp is None
    result = either.topk([[0, 0], [2**60 + 1], []], 1, logsumexp=True, packed=True)
    assert result.values == [[0], [2**60 + 1], []]
    assert result.logsumexp == pytest.approx([np.log(2), 2**60, -np.inf], rel=1e-4)


def test_the_worst_padding_and_nans_last(either):
    x = np.array([np.nan, 1, 2, 3], "f4")
    values, indices = either.topk(x, 4, mask=x != 2, nan="last", pad="worst")
    np.testing.assert_array_equal(values, [3, 1, np.nan, -np.inf])
    assert indices.tolist() == [3, 1, 0, -1]


def test_rows_choose_their_masks(either):
    x, masks, choices = oracle.ties((70, 4)), oracle.ties((2, 70), seed=1) > 0, np.array([1, -1, 0, 1])
    allowed = np.concatenate([masks, np.ones((1, 70), bool)])[choices].T
    oracle.assert_same(
        either.topk(x, 9, 0, mask=masks, mask_rows=choices), oracle.topk(x, 9, 0, allowed=allowed)
    )


@pytest.mark.parametrize("n", [6, 30000])
def test_packed_results(either, n):
    x, ks = oracle.ties((n, 3)), [n, 0, 2]
    options = {"axis": 0, "mask": x != 1, "ids": np.arange(n) * 2}
    packed, padded = (either.topk(x, ks, packed=flag, **options) for flag in (True, False))
    won = padded.indices.T >= 0
    wanted = [array.T[won] for array in (*padded, padded.ids)]
    oracle.assert_same((*packed, packed.ids, packed.counts), (*wanted, padded.counts))
    assert either.topk(x, 1, threshold=99, packed=True).indices.shape == (0,)


def test_packed_results_of_skewed_groups_stay_small(either):
    offsets = np.append(0, np.arange(40000, 60001))
    result = either.topk(np.arange(60000.0), 10**6, offsets=offsets, packed=True)
    assert result.indices.tolist() == [*range(39999, -1, -1), *[0] * 20000]


@pytest.mark.parametrize("n", [4, 40000])
def test_result_types(either, n):
    x = np.linspace(2, -1, n, dtype="f4")
    values, indices = either.topk(x, n, index_dtype=np.int32, value_dtype="UINT8", value_scale=200)
    oracle.assert_same(
        (values, indices), ((x.astype("f8") * 200).clip(0, 255).astype("u1"), np.arange(n, dtype="i4"))
    )
    values, indices = either.topk(x, n, indices_only=True)
    assert values is None and indices.tolist() == list(range(n))


def test_out_receives_the_result(either):
    x, out = oracle.ties((3, 9)), (np.empty((2, 3), "f4").T, np.empty((3, 2), "i8"))
    result = oracle.check(either, x, 2, out=out)
    assert result.values is out[0] and result.indices is out[1]


def test_relaxed_modes_still_pick_the_best_values(either):
    x = oracle.ties((3, 50))
    values, _ = either.topk(x, 7, determinism="not_guaranteed", output_ordering="sorted")
    assert (values == oracle.topk(x, 7)[0]).all()


MISTAKES = [
    ({"x": np.float32(1)}, "x: must have at least one axis"),
    ({"x": np.ones(3, complex)}, "x: the dtype .* got complex128"),
    ({"x": np.ones(3, bool)}, "x: the dtype .* got bool"),
    ({"x": np.array(["a"])}, "x: the dtype"),
    ({"x": None}, "x: the dtype"),
    ({"x": [1, None]}, "data"),
    ({"x": [2**70]}, "data: .* 64 bits"),
    ({"x": [[1], [2]], "axis": 0}, "axis: lists"),
    ({"k": -1}, "k: "),
    ({"k": 1.5}, "k: must be integers"),
    ({"k": True}, "k: must be integers"),
    ({"k": None}, "k: must be"),
    ({"k": [1, 2, 3]}, r"k: .* shape \(2,\), got \(3,\)"),
    ({"axis": 2}, "axis: must be from -2 to 1"),
    ({"axis": 0, "dim": 0}, "not both"),
    ({"axis": "0"}, "axis: must be an integer"),
    ({"largest": "no"}, "largest: "),
    ({"tie_break": "first"}, "tie_break"),
    ({"threshold": object()}, "threshold: (cannot send|must be a number)"),
    ({"mask": [1, 0, 1]}, "mask: must be boolean"),
    ({"mask": [True, False]}, "mask: the shape"),
    ({"mask": [True] * 3, "axis": 0}, "mask: the shape"),
    ({"mask_bits": np.ones(1, "f4")}, "mask_bits: "),
    ({"mask_bits": b"1234", "mask": [True] * 3}, "mask_bits: "),
    ({"ids": [0.5, 1, 2]}, "ids: must be integers"),
    ({"ids": np.full(3, 2**63, "u8")}, "ids: must fit"),
    ({"offsets": [0, 6]}, "offsets: "),
    ({"x": np.ones(3), "offsets": [0, 2, 1, 3]}, "offsets"),
    ({"x": np.ones(3), "offsets": [1, 3]}, "offsets"),
    ({"x": np.ones(3), "offsets": [0, 2]}, "offsets"),
    ({"x": np.ones(3), "offsets": [0, 1, 3], "lengths": [2, 1]}, "lengths: must be at most 1"),
    ({"x": np.ones(3), "offsets": [0, 3], "mask": [True] * 3}, "mask: cannot go with offsets"),
    ({"x": [[1], [2, 3]], "mask": [True] * 2}, "mask: cannot go with offsets"),
    ({"x": [[1], [2, 3]], "starts": 2}, "starts: must be at most 1"),
    ({"x": [[1], [2, 3]], "ids": [1, 2]}, "ids: must have"),
    ({"x": [1, 2], "offsets": [0, 2]}, "offsets: must be left out"),
    ({"x": [True, False]}, "data"),
    ({"k": [1, -1]}, "k: must be 0 or more, got -1 for row 1"),
    ({"starts": -1}, "starts: must be 0 or more"),
    ({"starts": 2, "lengths": 2}, "lengths: must be at most 1"),
    ({"mask_bits": np.ones(3, "i4")}, "mask: must have 4 bytes"),
    ({"magnitude": 1}, "magnitude"),
    ({"threshold": np.nan}, "threshold"),
    ({"threshold": -1, "magnitude": True}, "threshold: must be 0 or more"),
    ({"tie_break": "prefer_larger_index", "determinism": "not_guaranteed"}, "tie_break: must be unspecified"),
    ({"value_scale": 2}, "value_scale: needs value_dtype"),
    ({"value_dtype": "float16"}, "value_dtype: must be float32"),
    ({"backend": "tpu"}, "backend"),
    ({"timeout_ms": -1}, "timeout_ms"),
    ({"out": (np.broadcast_to(np.float32(0), (2, 1)), None)}, "out: values .* read-only"),
    ({"lengths": 4}, "lengths"),
    ({"index_dtype": "float32"}, "index_dtype"),
    ({"value_dtype": "u8"}, "value_dtype: u8 is 64 bits in NumPy"),
    ({"out": np.empty(2)}, "out: must be a pair"),
    ({"out": (None, np.empty((2, 1), "i4"))}, r"out: indices must be int64 of shape \(2, 1\)"),
    ({"x": np.array([[1], [np.nan]]), "nan": "raise"}, "row 1"),
    ({"pad": "worst", "magnitude": True}, "pad"),
    ({"pad": 0}, "pad"),
    ({"x": np.ones(3, "i4"), "logsumexp": True}, "logsumexp"),
    ({"packed": True, "out": (None, None)}, "out: cannot go with packed"),
    ({"mask": [[True] * 3], "mask_rows": -2}, "mask_rows: must be from -1"),
    ({"timeout": 0}, "timeout: "),
]


@pytest.mark.parametrize(("arguments", "message"), MISTAKES)
def test_a_mistake_is_named_and_harms_nothing(either, arguments, message):
    x = oracle.ties((2, 3))
    with pytest.raises(gpu_topk.InvalidArgument, match=message):
        either.topk(**{"x": x, "k": 1, **arguments})
    oracle.check(either, x, 1)


def test_a_misspelt_option_is_an_error(either):
    with pytest.raises(TypeError, match="tiebreak"):
        either.topk([1], 1, tiebreak="prefer_larger_index")


def test_every_field_of_the_daemon_can_be_asked_for(client):
    from_the_array = {"data", "dtype", "shape", "row_stride", "k"}
    assert set(client.info()["fields"]) - from_the_array <= set(gpu_topk.Options.__annotations__)


def test_a_masked_element_is_never_unmasked_in_silence(either):
    x = np.ma.array([1, 2, 3], mask=[False, False, True])
    assert either.topk(x.data, 1, mask=x > 0).indices.tolist() == [1]
    with pytest.raises(gpu_topk.InvalidArgument, match="masked"):
        gpu_topk.shared_copy(x)


def test_ids_of_ragged_lists_must_be_nested_as_the_lists_are(either):
    rows = [[1, 2], [3]]
    for ids in ([[7, 8], [9]], [7, 8, 9]):
        assert either.topk(rows, 1, ids=ids).ids == [[8], [9]]
    for ids in ([[7], [8, 9]], [[7, 8], 9], 7):
        with pytest.raises(gpu_topk.InvalidArgument, match="ids: "):
            either.topk(rows, 1, ids=ids)
