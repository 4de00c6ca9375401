"""gpu_topk.dask on a real dask.distributed cluster, with a daemon for each worker."""

import itertools

import numpy as np
import oracle
import pytest

import gpu_topk

distributed = pytest.importorskip("distributed")

import dask.array as da  # noqa: E402
from clusters import cluster  # noqa: E402

import gpu_topk.dask  # noqa: E402


@pytest.fixture(scope="module", autouse=True)
def daemons():
    with cluster(2) as running:
        yield running


def compute(x, chunks, k, *arguments, **options):
    lazy = gpu_topk.dask.topk(da.from_array(x, chunks), k, *arguments, **options)
    result = da.compute(*lazy)
    assert [(part.shape, part.dtype) for part in lazy] == [(part.shape, part.dtype) for part in result]
    return result


def test_each_worker_asks_its_own_daemon(daemons):
    before = [daemon.stat("requests") for daemon in daemons]
    client, x = distributed.get_client(), oracle.ties(2000)
    halves = [
        da.from_delayed(client.scatter(half, workers=[worker]), half.shape, half.dtype)
        for worker, half in enumerate(np.split(x, 2))
    ]
    oracle.assert_same(da.compute(*gpu_topk.dask.topk(da.concatenate(halves), 9)), oracle.topk(x, 9))
    assert all(daemon.stat("requests") > count for daemon, count in zip(daemons, before, strict=True))


@pytest.mark.parametrize("tie_break", ["prefer_smaller_index", "prefer_larger_index"])
@pytest.mark.parametrize("ordering", ["stable_sorted", "ranked", "by_index"])
def test_ties_fall_as_on_one_machine(tie_break, ordering):
    x, options = oracle.ties((2, 90), distinct=3), {"tie_break": tie_break, "output_ordering": ordering}
    for k, largest in itertools.product((4, 41), (True, False)):
        result = compute(x, (2, (7, 30, 1, 0, 22, 30)), k, -1, largest, split_every=2, **options)
        oracle.assert_same(result, oracle.topk(x, k, -1, largest, **options))


@pytest.mark.parametrize(("axis", "k"), [(0, 3), (1, 99), (2, 0), (-1, 2)])
def test_any_axis_and_any_k(axis, k):
    x = oracle.ties((9, 7, 5), "int16")
    oracle.assert_same(compute(x, (5, 4, 5), k, axis), oracle.topk(x, k, axis))


@pytest.mark.parametrize("options", [{"nan": "omit"}, {"threshold": -2}, {"magnitude": True}])
def test_padding_never_beats_a_negative_score(options):
    x = oracle.ties((3, 40)) - 5
    x[0, :35] = np.nan
    oracle.assert_same(compute(x, (3, 9), 12, **options), oracle.topk(x, 12, **options))


@pytest.mark.parametrize(("shape", "k"), [((9,), 0), ((0,), 2), ((0, 9), 2), ((9, 0), 2)])
def test_empty_results(shape, k):
    oracle.assert_same(compute(np.ones(shape), 3, k), oracle.topk(np.ones(shape), k))


def test_two_selections_in_one_graph_stay_apart():
    x = da.arange(20, chunks=6)
    most, least = da.compute(gpu_topk.dask.topk(x, 1)[1], gpu_topk.dask.topk(x, 1, largest=False)[1])
    assert (most, least) == (19, 0)


def test_masked_elements_cannot_win():
    x = da.ma.masked_greater(da.arange(20, chunks=6), 7)
    assert gpu_topk.dask.topk(x, 9)[1].compute().tolist() == [7, 6, 5, 4, 3, 2, 1, 0, -1]


def test_values_are_cast_only_after_the_merge():
    values, indices = compute(np.array([0.1, 0.3, 0.2, 0.4]), 1, 2, value_dtype="uint8", split_every=2)
    assert (values.tolist(), indices.tolist()) == ([0, 0], [3, 1])


def test_bfloat16_and_a_given_client(daemons, ml_dtypes):
    x = oracle.ties(50).astype(ml_dtypes.bfloat16)
    oracle.assert_same(compute(x, 20, 7, client=gpu_topk.Client(daemons[0].tcp)), oracle.topk(x, 7))


def test_mistakes():
    x = da.arange(9, chunks=3)
    for arguments, message in [((x, -1), "k: "), ((x, 1, 1), "axis: "), ((x[x > 2], 1), "unknown")]:
        with pytest.raises(gpu_topk.InvalidArgument, match=message):
            gpu_topk.dask.topk(*arguments)
    with pytest.raises(TypeError, match="starts"):
        gpu_topk.dask.topk(x, 1, starts=1)
    with pytest.raises(gpu_topk.InvalidArgument, match="tie_break"):
        da.compute(*gpu_topk.dask.topk(x, 1, tie_break="first"))
