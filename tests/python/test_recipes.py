"""The NumPy lines that docs/sampling.md gives to those who write the messages themselves."""

import socket

import msgpack
import numpy as np


def topk(daemon, **params):
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(daemon.unix.removeprefix("unix:"))
        connection.sendall(msgpack.packb([0, 1, "topk", [params]]))
        *_, error, result = next(msgpack.Unpacker(connection.makefile("rb", 0)))
    assert error is None, error
    return result


def test_masks_and_packed_results(daemon):
    n, winners = 40, [[33, 9, 2], [], [39]]
    allowed = np.array([np.isin(range(n), row) for row in winners])
    mask = np.packbits(np.pad(allowed, [(0, 0), (0, -n % 32)]), axis=1, bitorder="little").tobytes()

    data = np.tile(np.arange(n, dtype="f4"), 3).tobytes()
    result = topk(daemon, data=data, dtype="float32", shape=[3, n], k=5, mask=mask, packed=True)
    indices, counts = (np.frombuffer(result[key], "i8") for key in ("indices", "counts"))
    groups = np.split(indices, np.cumsum(counts)[:-1])
    assert [group.tolist() for group in groups] == winners
