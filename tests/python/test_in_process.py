"""`gpu_topk.topk` on each library and device. The tests that take `either` cover NumPy's and lists."""

import subprocess
import sys
import types

import numpy as np
import oracle
import pytest
from test_arrays import LAYOUTS
from test_options import CHOICES

import gpu_topk

pytestmark = pytest.mark.kernels


@pytest.fixture(params=["numpy", "torch", "jax traced", "torch cuda", "cupy cuda", "jax cuda"])
def library(request):
    """`array` makes one of its arrays, `numpy` reads one, and `topk` selects."""
    name, _, where = request.param.partition(" ")
    device = request.getfixturevalue("cuda") if where == "cuda" else "cpu"
    module = pytest.importorskip(name)
    tools = {"array": np.array, "numpy": np.asarray, "topk": gpu_topk.topk}
    if name == "torch":
        tools |= {"array": lambda x: module.tensor(x, device=device), "numpy": lambda x: x.cpu().numpy()}
    elif name == "cupy":
        tools |= {"array": module.array, "numpy": module.ndarray.get}
    elif name == "jax":
        tools["array"] = module.numpy.array
    if where == "traced":
        tools["topk"] = lambda x, *rest, **options: module.jit(lambda x: gpu_topk.topk(x, *rest, **options))(
            x
        )
    return types.SimpleNamespace(**tools, name=name, on_gpu=where == "cuda")


def assert_as_the_daemon(library, ours, theirs):
    for name in ("values", "indices", "ids", "counts", "logsumexp"):
        if (wanted := getattr(theirs, name)) is None:
            assert getattr(ours, name) is None
            continue
        got = library.numpy(getattr(ours, name))
        oracle.assert_same(
            [got], [wanted.astype("i4") if library.name == "jax" and wanted.itemsize == 8 else wanted]
        )


@pytest.mark.parametrize("seed", range(16))
def test_it_gives_the_daemons_bytes(client, library, seed):
    rng = np.random.default_rng(seed)
    shape = tuple(int(size) for size in rng.integers(1, 70 if seed % 4 == 0 else 9, rng.integers(1, 4)))
    axis = int(rng.integers(len(shape)))
    n, rows = shape[axis], shape[:axis] + shape[axis + 1 :]
    x = np.where(rng.random(shape) < 0.05, np.nan, oracle.ties(shape, seed=seed)).astype("f4")
    choices = {
        **CHOICES,
        "backend": ["auto"],
        "index_dtype": ["int32"],
        "value_dtype": ["int8"],
        "indices_only": [True],
        "nan": ["omit", "last"],
    }
    options = {name: among[rng.integers(len(among))] for name, among in choices.items() if rng.random() < 0.3}
    arrays = {
        "k": rng.integers(0, n + 2, rows),
        "starts": rng.integers(0, n // 2 + 1, rows, "i4"),
        "lengths": rng.integers(0, n - n // 2 + 1, rows, "i2"),
        "mask": rng.random(shape if seed % 2 else n) < 0.8,
        "ids": rng.integers(-1, 20, n if seed % 3 else shape),
    }
    arrays = {"k": 3} | {name: np.asarray(array) for name, array in arrays.items() if rng.random() < 0.5}
    wanted = client.topk(x, axis=axis, **arrays, **options)
    for place in (library.array, np.array):
        placed = {name: array if isinstance(array, int) else place(array) for name, array in arrays.items()}
        width = {} if isinstance(arrays["k"], int) else {"max_k": int(np.max(arrays["k"]))}
        result = library.topk(library.array(x), axis=axis, **placed, **options, **width)
        assert_as_the_daemon(library, result, wanted)
        assert result.transport == "in_process" and (result.backend == "gpu" or not library.on_gpu)


def test_packed_rows(client, library):
    x, offsets, ids = oracle.ties(40), np.array([0, 3, 3, 25, 40]), np.arange(40) - 1
    wanted = client.topk(x, 5, offsets=offsets, ids=ids)
    for place in (library.array, np.array):
        assert_as_the_daemon(
            library, library.topk(library.array(x), 5, offsets=place(offsets), ids=place(ids)), wanted
        )


def test_logsumexp_padding_and_chosen_masks(client, library):
    x, masks, choices = oracle.ties((40, 3)), oracle.ties((2, 40), seed=1) > 1, np.array([1, -1, 0])
    options = {"axis": 0, "logsumexp": True, "pad": "worst"}
    wanted = client.topk(x, 20, mask=masks, mask_rows=choices, **options)
    for place in (library.array, np.array):
        result = library.topk(library.array(x), 20, mask=place(masks), mask_rows=place(choices), **options)
        assert_as_the_daemon(library, result, wanted)


def test_packed_results(client, library):
    x, options = oracle.ties((40, 3)), {"axis": 0, "threshold": 2, "packed": True, "logsumexp": True}
    if library.name == "jax":
        with pytest.raises(gpu_topk.InvalidArgument, match="packed: "):
            library.topk(library.array(x), 9, **options)
    else:
        assert_as_the_daemon(
            library, library.topk(library.array(x), 9, **options), client.topk(x, 9, **options)
        )


def test_rows_long_enough_for_scratch_and_threads(client, library):
    x = np.random.default_rng(0).standard_normal((3, 400_000), "f4")
    for k in (50, 30_000):
        assert_as_the_daemon(library, library.topk(library.array(x), k), client.topk(x, k))


def test_views_and_empty_arrays(client, library):
    x = oracle.ties((4, 5, 13))
    for part in (lambda x: x[:, -1], lambda x: x[..., 1::2], lambda x: x[:0], lambda x: x[..., :0]):
        for k in (0, 3):
            assert_as_the_daemon(library, library.topk(part(library.array(x)), k), client.topk(part(x), k))


def test_max_k_sets_the_width(library):
    x, ks = library.array(np.array([[1, 2, 3, 4], [8, 7, 6, 5]], "f4")), library.array(np.array([1, 9]))
    assert library.topk(x, ks, max_k=2).indices.tolist() == [[3, -1], [0, 1]]
    assert library.topk(x, [1, 0], max_k=2).indices.tolist() == [[3, -1], [-1, -1]]
    assert library.topk(x, 3, max_k=1).indices.tolist() == [[3], [0]]
    assert gpu_topk.topk(x, ks).counts.tolist() == [1, 4]
    with pytest.raises(gpu_topk.InvalidArgument, match="max_k: "):
        library.topk(x, ks, max_k=-1)


def test_a_nan_is_raised(library):
    x = library.array(np.array([[1, 2], [3, 4], [np.nan, 0]], "f4"))
    assert gpu_topk.topk(x[:2], 1, nan="raise").indices.tolist() == [[1], [1]]
    with pytest.raises(gpu_topk.InvalidArgument, match="row 2 holds a NaN"):
        gpu_topk.topk(x, 1, nan="raise")


def test_the_backend_can_be_forced_only_to_the_cpu(library):
    x = library.array(np.array([1, 3, 2], "f4"))
    result = gpu_topk.topk(x, 1, backend="CPU", mask=x < 3)
    assert (result.backend, result.indices.tolist(), result.values.device) == ("cpu", [2], x.device)
    with pytest.raises(gpu_topk.Unsupported, match="backend: "):
        gpu_topk.topk(np.ones(3), 1, backend="gpu")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_on_every_axis(layout):
    x = LAYOUTS[layout](oracle.ties((4, 5, 13)))
    for axis in range(-3, 3):
        for result in oracle.check(gpu_topk, x, 3, axis):
            assert result.flags.c_contiguous and result.flags.writeable


@pytest.mark.parametrize("x", [[2**63, 1], [2**63, -1], [2**53 + 1, 0.5], [[], []], [[1, 2], [3, 4]]])
def test_lists_take_the_daemons_types(client, x):
    ours, theirs = gpu_topk.topk(x, 2), client.topk(x, 2)
    assert repr((*ours, ours.counts)) == repr((*theirs, theirs.counts))


def test_a_threshold_is_never_rounded():
    for dtype, edge in [("i8", -(2**60) + 1), ("u8", 2**63 + 1)]:
        assert gpu_topk.topk(np.array([edge - 1, edge], dtype), 2, threshold=edge).counts == 1


def test_jax_with_64_bits_and_under_vmap():
    jax = pytest.importorskip("jax")
    with jax.enable_x64():
        ids = jax.numpy.array([-(2**40), 2**40 + 2**31, -1])
        result = jax.vmap(lambda row: gpu_topk.topk(row, 2, ids=ids))(
            jax.numpy.array([[1.0, 2, 3], [6, 5, 4]])
        )
        assert result.ids.tolist() == [ids[:2].tolist()[::-1], ids[:2].tolist()]
        assert (result.values.dtype, result.indices.dtype) == ("float64", "int64")


def test_without_the_kernels_the_error_names_the_package():
    script = """
import sys, gpu_topk
assert not sys.modules.keys() & {"torch", "jax", "gpu_topk_kernels"}
sys.modules["gpu_topk_kernels"] = None
for call in (gpu_topk.serve, lambda: gpu_topk.topk([1], 1)):
    try:
        call()
    except gpu_topk.Unsupported as error:
        print(error)
"""
    assert subprocess.check_output([sys.executable, "-c", script]).count(b"package gpu-topk-kernels") == 2
