"""The asyncio client."""

import asyncio
import pickle

import numpy as np
import oracle
import pytest
from daemons import wait_for

import gpu_topk


@pytest.mark.parametrize("address", ["unix", "tcp"])
def test_many_calls_at_once_on_one_loop_after_another(own_daemon, address):
    client = gpu_topk.AsyncClient(getattr(own_daemon, address))
    arrays = [np.roll(np.arange(n), i) for i in range(1, 31) for n in (50, 200000)]

    async def main():
        results = await asyncio.gather(*(client.topk(x, 2) for x in arrays))
        assert [result.indices[0] for result in results] == [x.argmax() for x in arrays]
        assert (await client.stats())["connections"] <= 16

    asyncio.run(main())
    asyncio.run(main())
    assert repr(pickle.loads(pickle.dumps(client))) == repr(client)


def test_methods_and_failures(daemon):
    async def main():
        async with gpu_topk.AsyncClient(daemon.unix) as client:
            await client.ping()
            assert (await client.info())["protocol"] == 1
            with pytest.raises(gpu_topk.InvalidArgument, match="k: "):
                await client.topk([1], -1)
        with pytest.raises(gpu_topk.CannotConnect):
            await gpu_topk.AsyncClient(f"unix:{daemon.folder}/absent", retries=1).ping()

    asyncio.run(main())


def test_cancelled_and_timed_out_calls_leave_the_client_usable(own_daemon):
    client, x = gpu_topk.AsyncClient(own_daemon.unix), oracle.ties((2, 20000))

    async def main():
        await client.topk(x, 10000)
        with own_daemon.frozen():
            calls = [asyncio.create_task(client.topk(-x, 10000)) for _ in range(20)]
            with pytest.raises(gpu_topk.TimedOut):  # which also shows that the loop is not blocked
                await client.topk(-x, 10000, timeout=0.1)
            for call in calls:
                call.cancel()
            await asyncio.wait(calls)
        assert all(call.cancelled() for call in calls)
        oracle.assert_same(await client.topk(x, 10000), oracle.topk(x, 10000))

    asyncio.run(main())
    wait_for(lambda: own_daemon.stat("regions") == 1)


def test_a_retry_outlasts_a_daemon_that_dies_mid_call(own_daemon):
    async def main():
        client = gpu_topk.AsyncClient(own_daemon.unix, retries=100)
        with own_daemon.frozen():
            call = asyncio.create_task(client.topk([1, 3, 2], 1))
            await asyncio.wait([call], timeout=0.05)
            own_daemon.kill()
        await asyncio.to_thread(own_daemon.start)
        assert await call == ([3], [1])

    asyncio.run(main())
