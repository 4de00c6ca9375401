"""`sample`, from a daemon and in this process, on real logits."""

import asyncio
import pickle

import numpy as np
import oracle
import pytest
from daemons import ROOT

import gpu_topk

LOGITS = np.load(ROOT / "client/examples/data/logits.npy")  # distilgpt2's
ARRAYS = ("indices", "values", "logprobs", "counts", "logsumexp")
SETTINGS = [
    {"top_p": 0.9},
    {"temperature": 1.5, "top_p": 0.95},
    {"temperature": 0.7, "k": 50, "top_p": 0.9},
    {"k": 3000, "top_p": 0.99, "min_p": 1e-4},
    {"temperature": 2.0, "min_p": 0.05},
    {"k": 1},
    {"top_p": 0.0},
]


def processed(temperature=1.0, k=None, top_p=1.0, min_p=0.0):
    """The log-probabilities that transformers draws by, worked out in float64."""
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    scores = torch.tensor(LOGITS).double()
    for processor in (
        transformers.TemperatureLogitsWarper(temperature),
        transformers.TopKLogitsWarper(k or LOGITS.shape[1]),
        transformers.TopPLogitsWarper(top_p),
        transformers.MinPLogitsWarper(min_p),
    ):
        scores = processor(None, scores)
    return scores.log_softmax(-1).numpy()


def arrays_of(result, convert=np.asarray):
    return [convert(array) for name in ARRAYS if (array := getattr(result, name)) is not None]


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
def test_what_is_kept_is_what_transformers_keeps(either, settings):
    """What is kept is the best `counts`. Weights may be off by 1e-5, and so may the edges that they set."""

    def counts(slack):
        edges = {"top_p": min(settings.get("top_p", 1.0) * (1 + slack), 1.0)} if "top_p" in settings else {}
        return np.isfinite(
            processed(**settings | edges | {"min_p": settings.get("min_p", 0) * (1 - slack)})
        ).sum(1)

    kept, logprobs = either.sample(LOGITS, **settings).counts, processed(**settings)
    assert (counts(-2e-5) <= kept).all() and (kept <= counts(2e-5)).all()
    for row, wanted in zip(LOGITS, logprobs, strict=True):
        # Aim at the middle of the share of the best, the worst and some others that transformers keeps.
        places = np.flatnonzero(np.isfinite(wanted))
        shares = np.exp(wanted[places])
        aims = [i for i in np.argsort(-shares)[:: len(places) // 16 + 1] if shares[i] > 1e-4]
        drawn = either.sample(
            np.tile(row, (len(aims), 1)), uniform=(shares.cumsum() - shares / 2)[aims], **settings
        )
        assert drawn.indices.tolist() == places[aims].tolist() and (drawn.values == row[drawn.indices]).all()
        np.testing.assert_allclose(drawn.logprobs, wanted[drawn.indices], atol=5e-5)


@pytest.mark.kernels
@pytest.mark.parametrize("varied", ["seed", "step"])
def test_draws_pass_a_chi_squared_test(varied):
    settings, draws = {"temperature": 1.3, "k": 400, "top_p": 0.95}, 8000
    expected = np.exp(processed(**settings)[2]) * draws
    rows, seen = np.tile(LOGITS[2], (200, 1)), np.zeros(LOGITS.shape[1])
    for numbers in np.arange(draws).reshape(-1, len(rows)):
        np.add.at(seen, gpu_topk.sample(rows, **{"seed": 7, varied: numbers}, **settings).indices, 1)
    assert not seen[expected == 0].any()

    rare = expected < 5
    seen, expected = (np.append(counts[~rare], counts[rare].sum()) for counts in (seen, expected))
    freedom, statistic = len(seen) - 1, ((seen - expected) ** 2 / expected).sum()
    deviations = ((statistic / freedom) ** (1 / 3) - 1 + 2 / (9 * freedom)) / (2 / (9 * freedom)) ** 0.5
    assert freedom > 100 and abs(deviations) < 3.3  # Wilson and Hilferty's normal form; p = 0.001


def test_each_row_has_its_own_settings(either):
    columns = {
        "temperature": [0, 0.7, 2],
        "k": np.array([5, -1, 900], "i2"),
        "top_p": np.array([1, 0.5, 0.875], "f2"),
        "min_p": [0, 0, 0.001],
        "seed": [0, 2**64 - 1, 2**63],
        "step": (3, 0, 2**40),
    }
    batch = either.sample(LOGITS, logsumexp=True, **columns)
    assert batch.indices[0] == LOGITS[0].argmax() and batch.counts[0] == 1 and batch.counts[2] > 100
    np.testing.assert_allclose(batch.logsumexp, np.logaddexp.reduce(LOGITS.astype("f8"), 1), atol=3e-5)
    for i, row in enumerate(LOGITS):
        alone = either.sample(row, logsumexp=True, **{name: column[i] for name, column in columns.items()})
        oracle.assert_same(arrays_of(alone), [array[i, ...] for array in arrays_of(batch)])
    signed = np.array([0, -1, -(2**63)])
    assert (either.sample(LOGITS, **columns | {"seed": signed}).indices == batch.indices).all()


def test_masks(either):
    x, masks = np.zeros((2, 2, 40), "f2"), np.arange(40) == np.array([[33], [4], [-1]])
    for options in ({"mask": masks}, {"mask_bits": np.array([[0, 2], [16, 0], [0, 0]], "i4")}):
        drawn = either.sample(x, mask_rows=[[1, 0], [2, -1]], uniform=0, index_dtype="int32", **options)
        assert drawn.indices.tolist() == [[4, 33], [-1, 0]] and drawn.counts.tolist() == [[1, 1], [0, 40]]
        assert drawn.indices.dtype == "int32" and drawn.logprobs[1, 0] == -np.inf
    assert either.sample(x, mask=masks[1]).indices.tolist() == [[4, 4], [4, 4]]
    assert either.sample(np.ma.array(x[0], mask=~masks[:2])).indices.tolist() == [33, 4]
    assert either.sample(x[0], mask=masks[:0], mask_rows=-1).counts.tolist() == [40, 40]


def test_without_a_seed_every_row_and_call_differs(either):
    first, second = (either.sample(np.zeros((50, 1000))).indices for _ in range(2))
    assert len(set(first)) > 25 and (first != second).sum() > 25


def test_lists_views_and_empty_arrays(either):
    assert either.sample([[1, 3, 3], [4, 0, 0]], k=1, tie_break="prefer_larger_index").indices.tolist() == [
        2,
        0,
    ]
    for view in (
        LOGITS[:, 5:999],
        LOGITS[::-1, ::7],
        LOGITS.astype(">f4"),
        gpu_topk.shared_copy(LOGITS)[1:, 3:],
    ):
        drawn = either.sample(view, seed=1)
        oracle.assert_same(
            arrays_of(drawn), arrays_of(either.sample(np.array(view, "f4", order="C"), seed=1))
        )
    assert either.sample(np.zeros((2, 0))).indices.tolist() == [-1, -1]
    assert pickle.loads(pickle.dumps(either.sample(np.zeros((0, 5)), top_p=[]))).indices.shape == (0,)


def test_asyncio(daemon, client):
    drawn = asyncio.run(gpu_topk.AsyncClient(daemon.tcp).sample(LOGITS, seed=[1, 2, 3]))
    oracle.assert_same(arrays_of(drawn), arrays_of(client.sample(LOGITS, seed=[1, 2, 3])))


MISTAKES = [
    ({"x": np.ones(3, "i4")}, "x: the dtype must be one of float16"),
    ({"x": [[1.0], [1.0, 2.0]]}, "x: "),
    ({"temperature": -1}, "temperature: must be finite and 0 or more"),
    ({"temperature": [1, 1e39]}, "temperature: .* for row 1"),
    ({"top_p": float("nan")}, "top_p: must be from 0 to 1"),
    ({"min_p": [0.1] * 3}, r"min_p: .* shape \(2,\)"),
    ({"top_p": "0.5"}, "top_p: "),
    ({"k": -2}, "k: must be -1 or more"),
    ({"k": 1.5}, "k: must be integers"),
    ({"k": True}, "k: must be integers"),
    ({"seed": -1}, "seed: must be from 0"),
    ({"seed": [1, 2**64]}, "seed: must be from 0"),
    ({"seed": 0.5}, "seed: must be integers"),
    ({"step": 1}, "step: needs seed"),
    ({"seed": 1, "uniform": 0}, "uniform: cannot go with seed"),
    ({"uniform": 1}, "uniform: must be from 0 up to"),
    ({"mask_rows": 0}, "mask_rows: needs mask"),
    ({"mask": [[True] * 3], "mask_rows": [0, 1]}, "mask_rows: must be from -1 to 0, got 1"),
    ({"mask": [[True] * 2], "mask_rows": 0}, r"mask: .* \(masks, 3\)"),
    ({"mask_bits": np.ones((1, 2), "i4"), "mask_rows": 0}, "mask_bits: each mask must have 1 words"),
    ({"logsumexp": "yes"}, "logsumexp"),
    ({"tie_break": "first"}, "tie_break"),
    ({"index_dtype": "int8"}, "index_dtype"),
]


@pytest.mark.parametrize(("arguments", "message"), MISTAKES)
def test_a_mistake_is_named(either, arguments, message):
    with pytest.raises(gpu_topk.InvalidArgument, match=message):
        either.sample(**{"x": np.ones((2, 3)), **arguments})


def test_a_misspelt_option_is_an_error(either):
    with pytest.raises(TypeError, match="top_k"):
        either.sample([1], top_k=1)
