"""CUDA tensors, against a daemon on a real GPU."""

import asyncio
import concurrent.futures
import os
import subprocess
import sys

import numpy as np
import oracle
import pytest
from daemons import Daemon, wait_for
from test_dlpack import library

import gpu_topk


@pytest.fixture(scope="module")
def gpu_daemon(cuda):
    with Daemon(backend="auto") as running:
        yield running


@pytest.fixture
def client(gpu_daemon):
    return gpu_topk.Client(gpu_daemon.unix, timeout=60)


def check(result, x, k, axis=-1, transport="cuda_ipc", **options):
    assert result.transport == transport
    assert all(part.device == x.device for part in (*result, result.counts))
    assert result.values.dtype == x.dtype and result.values.is_contiguous()
    on_host = result.values.double().cpu().numpy(), result.indices.cpu().numpy()
    oracle.assert_same(on_host, oracle.topk(x.double().cpu().numpy(), k, axis, **options))


@pytest.fixture
def x(torch, client):
    return torch.from_numpy(oracle.ties((4, 6, 301))).cuda()


@pytest.mark.parametrize("name", ["float32", "bfloat16", "float8_e4m3fn", "int64"])
def test_results_stay_on_the_device(client, torch, x, name):
    x = x.to(getattr(torch, name))
    for part, axis in [(x, -1), (x[1:, 2, 3:200], 1), (x, 0), (x.permute(2, 0, 1), 0), (x[..., ::2], 1)]:
        result = client.topk(part, 3, axis)
        check(result, part, 3, axis)
        assert result.backend == "gpu"
    check(client.topk(x, 0), x, 0, transport="inline")


def test_masks_and_ids_on_the_device(client, torch, x):
    ids = torch.arange(x.numel(), device="cuda").reshape(x.shape) * 7
    for axis, mask in [(2, x < 2), (0, x < 2), (2, x[0, 0] < 2), (1, x[:, :1] < 2), (2, (x < 2).cpu())]:
        result = client.topk(x, 3, axis, mask=mask, ids=ids)
        check(result, x, 3, axis, allowed=mask.cpu().numpy())
        wanted = torch.where(result.indices < 0, -1, ids.gather(axis, result.indices.clamp(min=0)))
        assert torch.equal(result.ids, wanted)
    ks = torch.arange(24, device="cuda").reshape(4, 6)
    check(client.topk(x, ks), x, ks.cpu().numpy())


def test_sampling_and_packed_results_on_the_device(client, torch, x):
    options = {"mask": x[0, :2] < 2, "mask_rows": torch.arange(24, device="cuda") % 3 - 1, "logsumexp": True}
    drawn, wanted = (client.sample(each, seed=range(24), top_p=0.7, **options) for each in (x, x.cpu()))
    assert (drawn.transport, drawn.backend, drawn.indices.device) == ("cuda_ipc", "gpu", x.device)
    assert torch.equal(drawn.indices.cpu(), wanted.indices)
    for packed in (True, False):
        ours, theirs = (client.topk(each, 50, threshold=3, packed=packed, **options) for each in (x, x.cpu()))
        assert ours.transport == "cuda_ipc" and torch.equal(ours.indices.cpu(), theirs.indices)
        assert torch.equal(ours.logsumexp.cpu(), wanted.logsumexp)


@pytest.mark.parametrize("metric", ["dot", "cosine", "l2"])
def test_a_collection_of_tensors_gives_the_cpus_bytes(client, torch, metric):
    docs, ids = (
        client.create(metric, 96, metric, attributes=["shelf"]),
        torch.arange(20000, device="cuda") * 3,
    )
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(50_000_000)
        torch.manual_seed(0)
        vectors = torch.randn(96, 20000, device="cuda").bfloat16().T
        docs.upsert(ids, vectors, {"shelf": ids % 7})
        found = docs.search(vectors[:40], 10, where={"shelf": [0, 3]}, exclude=ids[:40, None], backend="gpu")
    assert (found.backend, found.ids.device, docs.describe()["location"]) == ("gpu", ids.device, "gpu")
    stored = docs.fetch(ids).vectors
    assert (stored == vectors.float().cpu().numpy()).all()
    wanted = docs.search(
        stored[:40], 10, where={"shelf": [0, 3]}, exclude=ids[:40, None].tolist(), backend="cpu"
    )
    oracle.assert_same([part.cpu().numpy() for part in found], wanted)


def test_it_waits_for_the_callers_stream(client, torch, x):
    client.topk(x, 3)
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(200_000_000)
        x[..., 77] = 99
        assert (client.topk(x, 1).indices == 77).all()


def test_a_reused_address_is_not_mistaken_for_the_old_allocation(gpu_daemon, client, torch):
    client.close()
    addresses = []
    for i in range(8):
        x = torch.zeros(2**23, device="cuda")
        x[i] = 1
        addresses.append(x.data_ptr())
        assert client.topk(x, 1).indices.item() == i
        del x
        torch.cuda.empty_cache()
    assert len(set(addresses)) < len(addresses)
    wait_for(lambda: client.ping() or gpu_daemon.stat("regions") <= 1)  # the results' block may remain


@pytest.mark.parametrize("allocator", ["expandable_segments:True", "backend:cudaMallocAsync"])
def test_allocators_that_cannot_export(gpu_daemon, allocator):
    script = f"""
import torch, gpu_topk
x = torch.arange(3e6, device="cuda").reshape(3, -1)
result = gpu_topk.Client({gpu_daemon.unix!r}).topk(x, 1)
print(result.transport, result.values.device.type, result.values.long().tolist())
"""
    environment = os.environ | {"PYTORCH_CUDA_ALLOC_CONF": allocator}
    output = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True, timeout=120)
    assert output == "cuda_ipc_copy cuda [[999999], [1999999], [2999999]]\n"


def test_daemons_that_cannot_reach_the_tensor(gpu_daemon, daemon, client, x):
    for address in (gpu_daemon.tcp, daemon.unix):
        check(
            gpu_topk.Client(address).topk(x, 3, mask=x < 2), x, 3, -1, "inline", allowed=(x < 2).cpu().numpy()
        )
    check(client.topk(x, 3, backend="cpu"), x, 3, transport="inline")


def test_another_librarys_cuda_array(client, torch, x):
    array = library(torch.from_dlpack)
    for axis, transport in [(2, "cuda_ipc"), (1, "inline")]:
        result = client.topk(array(x.bfloat16()), 3, axis)
        assert result.transport == transport
        for ours, wanted in zip(result, client.topk(x.bfloat16(), 3, axis), strict=True):
            assert ours.array.is_cuda and torch.equal(ours.array, wanted)


@pytest.mark.parametrize("name", ["cupy", "jax.numpy"])
def test_cupy_and_jax(client, name):
    xp, numbers = pytest.importorskip(name), oracle.ties((6, 301))
    x = xp.asarray(numbers) + 0
    for axis in (1, 0):
        result = client.topk(x, 3, axis, mask=x < 2)
        assert result.transport.startswith("cuda_ipc" if axis else "inline")
        for ours, wanted in zip(result, oracle.topk(numbers, 3, axis, allowed=numbers < 2), strict=True):
            assert (type(ours), ours.device, ours.tolist()) == (type(x), x.device, wanted.tolist())


def test_threads_and_asyncio(gpu_daemon, client, x):
    async def gather():
        client = gpu_topk.AsyncClient(gpu_daemon.unix)
        return await asyncio.gather(*(client.topk(row, 5) for row in x))

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        results = [*pool.map(client.topk, x, [5] * 4), *asyncio.run(gather())]
    for result, row in zip(results, [*x, *x], strict=True):
        check(result, row, 5)


def test_a_timed_out_call_damages_nothing(gpu_daemon, client, torch, x):
    client.close()
    client.topk(x, 300)
    with gpu_daemon.frozen():
        with pytest.raises(gpu_topk.TimedOut):
            client.topk(x, 300, timeout=0.05)
        torch.cuda.empty_cache()
        canaries = [torch.zeros(2**18, device="cuda") for _ in range(16)]
    wait_for(lambda: gpu_daemon.stat("regions") == 0)
    assert not any(canary.any() for canary in canaries)
    check(client.topk(x, 3), x, 3)


def test_host_arrays_on_the_gpu(client):
    x = oracle.ties((3, 20000))
    for place in (np.array, gpu_topk.shared_copy):
        assert oracle.check(client, place(x), 10000, backend="gpu").backend == "gpu"
