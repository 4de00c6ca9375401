"""Arrays of libraries that the client knows only through DLPack."""

import gc
import sys
import types
import weakref

import numpy as np
import oracle
import pytest

import gpu_topk


class Foreign:
    """Offers nothing but DLPack."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **arguments):
        return self.array.__dlpack__(**arguments)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


class Old(Foreign):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()


def library(from_dlpack):
    class Array(Foreign):
        def __array_namespace__(self):
            return types.SimpleNamespace(from_dlpack=lambda producer: Array(from_dlpack(producer)))

    return Array


@pytest.mark.parametrize("wrap", [Foreign, Old])
@pytest.mark.parametrize("dtype", ["float16", "float64", "int8", "uint32"])
def test_a_bare_producer_gives_numpy_arrays(client, wrap, dtype):
    whole = oracle.ties((6, 20), dtype)
    for x in (whole, whole[::-2, 3:].T, whole[:0]):
        oracle.assert_same(client.topk(wrap(x), 3, 0), oracle.topk(x, 3, 0))


def test_results_go_through_the_producers_library(client):
    array, x = library(np.from_dlpack), oracle.ties((6, 20))
    result = client.topk(array(x), 3, 0)
    gc.collect()
    assert all(isinstance(part, array) for part in (*result, result.counts))
    oracle.assert_same([part.array for part in result], oracle.topk(x, 3, 0))


def test_jax_arrays_give_jax_arrays(client):
    jax = pytest.importorskip("jax")
    numbers = oracle.ties((6, 20))
    with jax.default_device(jax.devices("cpu")[0]):
        x = jax.numpy.asarray(numbers, "bfloat16")
        result = client.topk(x, 3, 0, mask=x < 2)
    assert isinstance(result.values, jax.Array) and result.values.dtype == x.dtype
    assert [part.tolist() for part in result] == [
        part.tolist() for part in oracle.topk(numbers, 3, 0, allowed=numbers < 2)
    ]


def test_bfloat16_goes_both_ways(client, torch):
    x = torch.tensor([[1.5, -2, 7], [0, 3, 2]], dtype=torch.bfloat16)
    values, _ = client.topk(library(torch.from_dlpack)(x), 2, mask=Foreign(x != 7))
    assert values.array.dtype == torch.bfloat16 and values.array.tolist() == [[1.5, -2], [3, 2]]


def test_bfloat16_without_a_library_or_ml_dtypes_stays_dlpack(client, torch, monkeypatch):
    monkeypatch.setitem(sys.modules, "ml_dtypes", None)
    values, _ = client.topk(Foreign(torch.tensor([1.5, 7], dtype=torch.bfloat16)), 1)
    assert torch.from_dlpack(values).tolist() == [7]


def test_the_producers_memory_is_given_back(client):
    x = np.arange(5.0)
    alive = weakref.ref(x)
    client.topk(Foreign(x), 1)
    del x
    assert alive() is None


def test_an_unknown_device_is_refused(client):
    x = Foreign(np.ones(3))
    x.__dlpack_device__ = lambda: (7, 0)
    with pytest.raises(gpu_topk.Unsupported, match="device type 7"):
        client.topk(x, 1)
