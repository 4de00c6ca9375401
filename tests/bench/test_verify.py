"""The benchmark's checks accept the head of a stable sort, and nothing else."""

import itertools

import pytest
import torch

from verify import Verifier, WrongResultError, bits_of

ROW = [2.0, -0.0, torch.nan, 0.0, 2.0, -torch.nan, -torch.inf]


def accepts(check, data, indices, values=None):
    indices = torch.tensor([indices], dtype=torch.int32)
    if values is None:
        bits = bits_of(data).gather(-1, indices.long().clamp(0, len(ROW) - 1))
        values = bits.masked_fill(indices < 0, 0).view(data.dtype)
    try:
        check(values, indices)
    except WrongResultError:
        return False
    return True


def accepted(check, data, k):
    choices = itertools.product(range(-1, len(ROW) + 1), repeat=k)
    return [list(indices) for indices in choices if accepts(check, data, indices)]


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.float64])
def test_only_the_stable_sort_is_strictly_right(dtype):
    data = torch.tensor([ROW], dtype=dtype)
    order = torch.sort(data, descending=True, stable=True).indices[0].tolist()
    assert accepted(Verifier(data).check_strict, data, 3) == [order[:3]]
    assert accepts(Verifier(data).check_strict, data, order)


def test_options_change_the_one_right_answer():
    data = torch.tensor([ROW])
    zeros = Verifier(data, allowed=data == 0)
    assert accepted(zeros.check_strict, data, 3) == [[1, 3, -1]]
    by_magnitude = Verifier(data, allowed=~data.isnan(), magnitude=True)
    assert accepted(by_magnitude.check_strict, data, 2) == [[6, 0]]


def test_a_value_must_keep_its_bits():
    data = torch.tensor([ROW])
    check = Verifier(data, allowed=data == 0).check_strict
    assert accepts(check, data, [1], torch.tensor([[-0.0]]))
    assert not accepts(check, data, [1], torch.tensor([[0.0]]))


def test_a_peer_may_choose_among_ties_and_any_order():
    data = torch.tensor([ROW])
    check = Verifier(data).check_relaxed
    expected = sorted(list(order) for tie in (0, 4) for order in itertools.permutations([2, 5, tie]))
    assert accepted(check, data, 3) == expected
    assert not accepts(check, data, [2, 5, 0], torch.tensor([[torch.nan, torch.nan, 1.0]]))
