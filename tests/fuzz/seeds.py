"""Writes the inputs that each fuzz target starts from: seeds.py FOLDER makes FOLDER/TARGET/seed-N.

Each input begins with the setting bytes that its target describes.
"""

import io
import sys
from collections.abc import Iterator
from pathlib import Path

import msgpack
import numpy as np

FLOATS = np.array([3, 1, np.nan, -0.0, 7, 7], "<f4").tobytes()


def reference(region: int, offset: int, size: int) -> dict[str, int]:
    return {"region": region, "offset": offset, "size": size}


def topk_params() -> Iterator[dict[str, object]]:
    dense: dict[str, object] = {"data": FLOATS, "dtype": "float32", "shape": [2, 3], "k": 2}
    options: list[dict[str, object]] = [
        {"smallest": True, "tie_break": "prefer_larger_index", "output_ordering": "ranked"},
        {"determinism": "not_guaranteed", "output_ordering": "by_index", "nan": "raise"},
        {"indices_only": True, "index_dtype": "int32", "backend": "cpu", "timeout_ms": 50},
        {"k": [1, 3], "starts": [0, 1], "lengths": np.array([3, 1], "<i8").tobytes()},
        {"shape": [2, 2], "row_stride": 4, "nan": "omit"},
        {"shape": None, "offsets": [0, 1, 6], "ids": [5, 4, -1, 2, 1, 0]},
        {"mask": b"\5\0\0\0", "threshold": 0.5, "magnitude": True},
        {"value_dtype": "i8", "value_scale": 100},
        {"data": reference(1, 8, 24), "mask": reference(1, 64, 8), "ids": reference(2, 0, 24)},
        {"out": {"indices": reference(2, 0, 32), "values": reference(2, 32, 16)}},
        {"data": bytes(range(256)) * 64, "dtype": "bf16", "shape": [2, 4096]},
        {"mask": b"\5\0\0\0\2\0\0\0", "mask_rows": [1, -1], "pad": "worst", "nan": "last"},
        {"k": [3, 1], "packed": True, "threshold": 2, "logsumexp": True},
    ]
    for option in options:
        yield dense | option
    for plain in [10, 8, 2**63], [[1.5, -2], [], [3]], []:
        yield {"data": plain, "k": 2}
        yield {"data": plain, "k": 2, "logsumexp": True}


def sample_params() -> Iterator[dict[str, object]]:
    dense: dict[str, object] = {"data": FLOATS, "dtype": "float32", "shape": [2, 3]}
    options: list[dict[str, object]] = [
        {"temperature": 0.7, "k": 2, "top_p": 0.9, "min_p": 0.1, "seed": 2**63, "step": 1},
        {"temperature": [0, 1.5], "k": [-1, 2], "top_p": [0, 1], "seed": [1, 2], "step": [0, 0]},
        {"min_p": bytes(8), "k": bytes(16), "uniform": np.array([0.25, 0.5]).tobytes()},
        {"tie_break": "prefer_larger_index", "index_dtype": "int32", "logsumexp": True, "timeout_ms": 9},
        {"data": reference(1, 8, 24), "mask": reference(2, 0, 12), "mask_rows": [2, -1]},
        {"shape": [2, 2], "row_stride": 4, "mask": b"\1\0\0\0", "uniform": 0.5},
        {"data": [[1.5, -2], [], [3]], "dtype": None, "shape": None, "logsumexp": True},
    ]
    for option in options:
        yield dense | option


def collection_requests() -> Iterator[bytes]:
    ids, many = np.array([4, 9], "<i8").tobytes(), np.arange(2048, dtype="<i8").tobytes()
    columns = {"ids": ids, "attributes": {"b": [1, -2], "a": ids}}
    out = {"ids": reference(1, 1008, 16), "scores": reference(1, 8, 8)}
    search: dict[str, object] = {"queries": [[1, 2.5], [0, -1]], "k": 3}
    calls: list[tuple[str, dict[str, object]]] = [
        ("create", {"dimension": 2, "metric": "l2", "dtype": "bf16", "attributes": ["a", "b"]}),
        ("drop", {}),
        ("upsert", columns | {"vectors": [[1, 2], [3, 4.5]]}),
        ("upsert", columns | {"vectors": reference(1, 8, 32), "dtype": "float64"}),
        ("upsert", {"ids": many, "attributes": {"a": many, "b": many}, "vectors": many, "dtype": "f32"}),
        ("delete", {"ids": [1, -5]}),
        ("fetch", {"ids": ids}),
        ("fetch", {"limit": 2, "after": -1}),
        (
            "search",
            search | {"where": {"a": [3, 1, 3], "b": {"min": -1, "max": 9}}, "exclude": [[2, 1], ids]},
        ),
        ("search", search | {"where": {"b": 7}, "allow": many, "exclude": [5], "threshold": 0.5}),
        (
            "search",
            search | {"queries": [1, 2], "tie_break": "unspecified", "backend": "cpu", "timeout_ms": 9},
        ),
        ("search", search | {"queries": bytes(8), "dtype": "float16"}),
        ("search", {"queries": reference(1, 0, 8), "dtype": "f32", "k": 2, "out": out}),
    ]
    for method, params in calls:
        yield msgpack.packb([0, 1, method, [{"collection": "docs"} | params]])


def requests() -> Iterator[bytes]:
    calls: list[tuple[str, object]] = [
        *(("topk", params) for params in topk_params()),
        *(("sample", params) for params in sample_params()),
        ("ping", None),
        ("info", {}),
        ("stats", {}),
        ("auth", {"token": "secret"}),
        ("attach", {"kind": "memfd"}),
        ("attach", {"kind": "cuda_ipc", "handle": bytes(64), "device": bytes(16)}),
        ("detach", {"region": 1}),
    ]
    for number, (method, params) in enumerate(calls):
        yield msgpack.packb([0, number, method, [params]])
    yield msgpack.packb([2, "notice", [msgpack.ExtType(1, b"ab")]])


def replies() -> Iterator[bytes]:
    arrays = {"indices": bytes(32), "values": bytes(16), "counts": bytes(16), "shape": [2, 2]}
    topk = arrays | {"dtype": "float32", "index_dtype": "int64", "backend": "cpu"}
    info = {"version": "1", "devices": [{"load": 0.5, "up": True}], "limits": {"n": 2**40, "none": None}}
    for result in topk, topk | {"ids": bytes(32)}, info, {"region": 1, "size": 4096}, "pong", True:
        yield msgpack.packb([1, 7, None, result])
    draws = topk | {"indices": bytes(16), "values": bytes(8), "logprobs": bytes(8)}
    matches = {"ids": bytes(32), "scores": bytes(16), "counts": bytes(16), "shape": [2, 2], "version": 1}
    vectors = {"ids": bytes(16), "vectors": bytes(24), "dtype": "float32", "attributes": {"year": bytes(16)}}
    for result in draws, matches, vectors | {"version": 1}, {"version": 2, "count": 5, "deleted": 1}:
        yield msgpack.packb([1, 7, None, result])
    yield msgpack.packb([1, 7, "invalid_argument: k: must be 0 or more, got -1", None])
    yield msgpack.packb([2, "notice", []])


def npy_files() -> Iterator[bytes]:
    matrix = np.arange(6).reshape(2, 3)
    arrays = [matrix.astype(dtype) for dtype in ("<f4", ">f8", "<f2", "i1", ">u2", "<i8", "?")]
    arrays += [np.zeros((2, 3, 2), order="F"), np.zeros(3, "V2"), np.zeros((0, 4)), np.array(1.0)]
    for number, array in enumerate(arrays):
        file = io.BytesIO()
        np.lib.format.write_array(file, array, version=(1 + number % 3, 0))
        yield file.getvalue()


def sheets() -> Iterator[bytes]:
    table = 'Results\r\n\r\nname;score\r\n"a ""b""";1,5\r\nü;-2e3\r\nc;\r\n'
    for encoding in "utf-8", "utf-8-sig", "utf-16":
        yield table.encode(encoding)
    yield from (b"1 2 3\n4 5\n", b"3\nNaN\n-inf\n", b'x,score\n1,"1,000.5"\n', b"\ta\tb\nr\t1\t50%\n")
    yield b"sep=,\n18446744073709551615,0\n"


def seeds() -> dict[str, list[bytes]]:
    http = [
        b"GET /metrics?a=b HTTP/1.1\r\nHost: x\r\n\r\n",
        b"HEAD /healthz HTTP/1.0\n\n",
        b"PUT / HTTP/1.1\r\n",
    ]
    return {
        "frame": [b"\0\0" + request + b"\x94\0\1\xa4ping\x90" for request in requests()],
        "request": [b"\1" + request for request in requests()],
        "collection": [b"\1" + request for request in collection_requests()],
        "reply": [b"\0" + reply for reply in replies()],
        "http": [b"\x10" + request for request in http],
        "npy": [dtype + file for file in npy_files() for dtype in (b"\0", b"\2")],
        "sheet": [dialect.ljust(8, b"\0") + sheet for sheet in sheets() for dialect in (b"", b"\0\2")],
    }


def main(folder: Path) -> None:
    for target, inputs in seeds().items():
        (folder / target).mkdir(parents=True, exist_ok=True)
        for number, content in enumerate(inputs):
            (folder / target / f"seed-{number}").write_bytes(content)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
