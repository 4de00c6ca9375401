"""PyTorch tensors on the CPU."""

import numpy as np
import oracle
import pytest

import gpu_topk

DTYPES = "float16 bfloat16 float32 float64 float8_e4m3fn float8_e5m2 int8 int64 uint8 uint16 uint64"


@pytest.mark.parametrize("name", DTYPES.split())
def test_tensors_give_tensors(client, torch, name):
    if not hasattr(torch, name):
        pytest.skip(f"this PyTorch has no {name}")
    numbers = oracle.ties((4, 30), "u1", distinct=7)
    x = torch.from_numpy(numbers).to(getattr(torch, name))
    for tensor, array, dim in [(x, numbers, 1), (x.T[::2], numbers.T[::2], 0), (x[0], numbers[0], 0)]:
        result = values, indices = client.topk(tensor, 3, dim=dim)
        assert (values.dtype, indices.dtype, result.counts.dtype) == (x.dtype, torch.int64, torch.int64)
        oracle.assert_same((values.to(torch.uint8).numpy(), indices.numpy()), oracle.topk(array, 3, dim))


def test_it_agrees_with_torch_topk_where_nothing_ties(client, torch):
    x = torch.randperm(600, generator=torch.Generator().manual_seed(0)).float().reshape(4, 5, 30)
    for arguments in [(3,), (2, 0), (4, 1, False), (0, -1, True, True)]:
        for ours, theirs in zip(client.topk(x, *arguments), torch.topk(x, *arguments), strict=True):
            assert torch.equal(ours, theirs) and ours.is_contiguous()


def test_options_may_be_tensors(client, torch):
    x, out = torch.tensor([[4.0, 3, 2], [1, 2, 3]]), torch.empty(2, 2, dtype=torch.int32)
    result = client.topk(
        x,
        torch.tensor([1, 2]),
        mask=x != 4,
        ids=torch.tensor([7, 8, 9]),
        threshold=torch.tensor(0.5),
        index_dtype=torch.int32,
        out=(None, out),
    )
    assert out.tolist() == [[1, -1], [2, 1]] and result.indices is out
    assert torch.equal(result.ids, torch.tensor([[8, -1], [9, 8]]))


def test_gradients_reach_the_winners(client, torch):
    x = torch.tensor([[1.0, 5, 3], [9, 2, 4]], requires_grad=True)
    client.topk(x, [1, 2]).values.sum().backward()
    assert x.grad.tolist() == [[0, 1, 0], [1, 0, 1]]
    x.grad = None
    client.topk(x.flatten(), 1, offsets=[0, 2, 2, 6]).values.sum().backward()
    assert x.grad.tolist() == [[0, 1, 0], [1, 0, 0]]
    with torch.no_grad():
        assert not client.topk(x, 1).values.requires_grad


def test_a_lazily_negated_tensor_is_read_as_negated(client, torch):
    assert client.topk(torch.tensor([1j, 2j]).conj().imag, 1).values.tolist() == [-1]


def test_a_tensor_in_shared_memory_is_not_copied(client, torch):
    x = torch.from_numpy(gpu_topk.shared_empty((2, 9), np.int16)).view(torch.bfloat16)
    x.copy_(torch.arange(18).reshape(2, 9))
    result = client.topk(x, 1)
    assert (result.values.tolist(), result.transport) == ([[8], [17]], "shared")


def test_a_sparse_tensor_is_refused(client, torch):
    with pytest.raises(gpu_topk.InvalidArgument, match="dense"):
        client.topk(torch.eye(2).to_sparse(), 1)
