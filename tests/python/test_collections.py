"""Collections, through both clients."""

import asyncio
import pickle

import numpy as np
import oracle
import pytest
from daemons import Daemon
from test_connections import scripted
from test_dlpack import Foreign

import gpu_topk

VECTORS, QUERIES = oracle.ties((200, 12), distinct=4), oracle.ties((5, 12), seed=1, distinct=4)
IDS = np.random.default_rng(0).permutation(200) * 2**40
YEARS = 2000 + np.arange(200) % 9


@pytest.fixture
def create(any_client):
    def create(*settings, **options):
        return any_client.create("docs", *settings, **options)

    yield create
    any_client.drop("docs")


@pytest.fixture
def docs(create):
    docs = create(12, "dot", attributes=["year", "shelf"])
    assert docs.upsert(IDS, VECTORS, {"year": YEARS, "shelf": 7}) == {"count": 200, "version": 1}
    return docs


@pytest.mark.parametrize("metric", ["dot", "cosine", "l2"])
def test_search(create, metric):
    docs = create(12, metric, dtype=np.float16)
    docs.upsert(IDS, VECTORS)
    for k, tie_break in [(9, None), (9, "prefer_larger_index"), (0, None), (10**30, None)]:
        found = docs.search(QUERIES, k, tie_break=tie_break)
        oracle.assert_same(found, oracle.search(VECTORS, IDS, QUERIES, min(k, 200), metric, True, tie_break))
        assert (found.counts.tolist(), found.version, found.backend) == ([min(k, 200)] * 5, 1, "cpu")
        assert found.scores.flags.writeable


def test_filters(docs):
    own = np.arange(200) % 5 == np.arange(5)[:, None]
    padded = np.pad([IDS[row] for row in own], [(0, 0), (0, 3)], constant_values=-1)
    for options, allowed in [
        ({"where": {"year": np.int16(2003), "shelf": 7}}, YEARS == 2003),
        ({"where": {"year": {2001, 2002}}}, (YEARS == 2001) | (YEARS == 2002)),
        ({"where": {"year": np.array([2008])}}, YEARS == 2008),
        ({"where": {"year": {"max": 2001}}}, YEARS <= 2001),
        ({"where": {"year": range(2007, 2**60)}}, YEARS >= 2007),
        ({"where": {"year": range(0)}}, False),
        ({"allow": set(IDS[:4].tolist())}, np.arange(200) < 4),
        ({"allow": []}, False),
        ({"exclude": []}, True),
        ({"exclude": IDS[:150], "allow": IDS[100:]}, np.arange(200) >= 150),
        ({"exclude": [set(IDS[row].tolist()) for row in own]}, ~own),
        ({"exclude": [[], *(IDS[row] for row in own[1:])]}, ~(own & (np.arange(5) > 0)[:, None])),
        ({"exclude": padded}, ~own),
        ({"threshold": 9}, QUERIES @ VECTORS.T >= 9),
    ]:
        found = docs.search(QUERIES, 30, **options)
        oracle.assert_same(found, oracle.search(VECTORS, IDS, QUERIES, 30, "dot", allowed))
        assert (found.counts == (found.ids >= 0).sum(1)).all()


def test_queries_of_any_form(docs):
    wanted = oracle.search(VECTORS, IDS, QUERIES, 3, "dot")
    for queries in (QUERIES.tolist(), QUERIES.astype(">f8"), QUERIES.astype("i1"), QUERIES.T.copy().T):
        oracle.assert_same(docs.search(queries, np.int64(3)), wanted)
    oracle.assert_same(docs.search(Foreign(QUERIES), 3), wanted)
    oracle.assert_same(docs.search(QUERIES[2], 3), [part[2] for part in wanted])
    oracle.assert_same(
        docs.search(QUERIES[:4].reshape(2, 2, 12), 3), [part[:4].reshape(2, 2, 3) for part in wanted]
    )
    assert docs.search([], 3).ids.shape == docs.search(QUERIES[:0], 3).ids.shape == (0, 3)


def test_a_table_as_it_is_saved(create, tmp_path):
    pandas, parquet = pytest.importorskip("pandas"), pytest.importorskip("pyarrow.parquet")
    pandas.DataFrame({"id": IDS, "vector": list(VECTORS), "year": YEARS}).to_parquet(
        path := tmp_path / "docs"
    )
    docs, frame, table = (
        create(12, "dot", attributes=["year"]),
        pandas.read_parquet(path),
        parquet.read_table(path),
    )
    backed = pandas.read_parquet(path, dtype_backend="pyarrow")
    for ids, vectors, attributes in [
        (frame.id, frame.vector, frame[["year"]]),
        (frame.id.values, frame.vector.values, frame[["year"]]),
        (backed.id, backed.vector, backed[["year"]]),
        (table["id"], table["vector"], {"year": table["year"]}),
    ]:
        docs.upsert(ids, vectors, attributes)
        got = docs.fetch(IDS)
        oracle.assert_same((got.vectors, got.attributes["year"]), (VECTORS, YEARS))
        oracle.assert_same(docs.search(vectors[:5], 3), docs.search(VECTORS[:5], 3))
        assert docs.delete(ids)["count"] == 0
    for wrong in (None, [1.0]):
        with pytest.raises(gpu_topk.InvalidArgument, match="vectors: "):
            docs.upsert([1, 2], pandas.Series([VECTORS[0], wrong]), {"year": 1})


def test_tensors(create, torch, device):
    docs = create(12, "l2", dtype=torch.bfloat16)
    docs.upsert(torch.tensor(IDS, device=device), torch.tensor(VECTORS, device=device).bfloat16())
    found = docs.search(torch.tensor(QUERIES, device=device, requires_grad=True), 4)
    assert {part.device.type for part in (*found, found.counts)} == {device}
    oracle.assert_same([part.cpu().numpy() for part in found], oracle.search(VECTORS, IDS, QUERIES, 4, "l2"))


def test_ids_are_never_cut_short_in_silence(docs):
    jax = pytest.importorskip("jax")
    with pytest.raises(gpu_topk.Unsupported, match="32 bits"):
        docs.search(jax.numpy.array(QUERIES), 3)
    assert docs.search(jax.numpy.array(QUERIES[0]), 1, allow=[0]).ids.tolist() == [0]


def test_fetch_and_delete(docs):
    got = docs.fetch([IDS[5], 1, IDS[2]])
    oracle.assert_same((got.ids, got.vectors), (IDS[[5, 2]], VECTORS[[5, 2]]))
    assert {name: column.tolist() for name, column in got.attributes.items()} == {
        "year": [2005, 2002],
        "shelf": [7, 7],
    }
    assert docs.delete([*IDS[:190], 1]) == {"deleted": 190, "count": 10, "version": 2}
    assert docs.delete([])["deleted"] == 0 and docs.fetch([]).vectors.shape == (0, 12)
    first = docs.fetch(limit=6)
    rest = docs.fetch(limit=6, after=first.ids[-1])
    assert [*first.ids, *rest.ids] == sorted(IDS[190:]) and rest.version == 3


def test_handles_and_descriptions(any_client, docs):
    assert any_client.collections() == [docs.describe()] and docs.describe()["count"] == 200
    for same in (any_client.collection("docs"), pickle.loads(pickle.dumps(docs))):
        assert (same.dimension, same.metric, same.dtype, same.attributes) == (
            12,
            "dot",
            "float32",
            ["year", "shelf"],
        )
        oracle.assert_same(pickle.loads(pickle.dumps(same.search(QUERIES, 2))), docs.search(QUERIES, 2))
    with pytest.raises(gpu_topk.AlreadyExists):
        any_client.create("docs", 13, "dot")
    assert any_client.drop("docs") and not any_client.drop("docs")
    for call in (docs.describe, lambda: docs.search(QUERIES, 1), lambda: any_client.collection("docs")):
        with pytest.raises(gpu_topk.NotFound):
            call()
    any_client.create("docs", 6, "dot").upsert(1, range(6))
    for call in (lambda: docs.search(QUERIES, 1), lambda: docs.fetch(1)):
        with pytest.raises(gpu_topk.InvalidArgument, match="another dimension"):
            call()


def test_a_mistake_is_named_and_changes_nothing(any_client, docs):
    columns = {"year": 1, "shelf": 1}
    for call, message in [
        (lambda: docs.search(np.ones((1, 24)), 1), r"queries: .* dimension, 12, got \(1, 24\)"),
        (lambda: docs.search([[1] * 12, [1]], 1), "queries: "),
        (lambda: docs.search(QUERIES, -1), "k: "),
        (lambda: docs.search(QUERIES, 1, exclude=[[1], [2]]), "exclude"),
        (lambda: docs.search(QUERIES, 1, allow=[0.5]), "allow: must be integers"),
        (lambda: docs.search(QUERIES, 1, where={"month": 1}), "where"),
        (lambda: docs.search(np.ma.masked_less(QUERIES, 0), 1), "queries: has masked"),
        (lambda: docs.upsert([1, 2], VECTORS[:3], columns), r"vectors: the shape must be \(2, 12\)"),
        (lambda: docs.upsert([1, 2], VECTORS[:2] * np.array([[1], [np.nan]]), columns), "row 1"),
        (lambda: docs.upsert({9, 1}, VECTORS[:2], columns), "ids: a set has no order"),
        (lambda: docs.upsert(["a"], VECTORS[:1], columns), "ids: "),
        (lambda: docs.upsert([1], VECTORS[:1]), "attributes"),
        (lambda: docs.upsert([1], VECTORS[:1], {"year": [1, 2], "shelf": 1}), "attributes: year: "),
        (lambda: docs.delete([[1], [2]]), "ids: must be flat"),
        (lambda: docs.fetch(), "ids|limit"),
        (lambda: any_client.create("more", 2, "dot", attributes="year"), "attributes: must be a list"),
        (lambda: any_client.create("more", 2, "dot", attributes={"year", "shelf"}), "in an order"),
    ]:
        with pytest.raises(gpu_topk.InvalidArgument, match=message):
            call()
    with pytest.raises(TypeError, match="filter"):
        docs.search(QUERIES, 1, filter={})
    assert docs.describe()["version"] == 1


def test_asyncio(own_daemon):
    async def main():
        async with gpu_topk.AsyncClient(own_daemon.unix) as client:
            await client.create("docs", 12, "l2")
            docs = await client.collection("docs")
            await asyncio.gather(*(docs.upsert(*one) for one in zip(IDS, VECTORS, strict=True)))
            oracle.assert_same(await docs.search(QUERIES, 7), oracle.search(VECTORS, IDS, QUERIES, 7, "l2"))
            assert (await docs.fetch(IDS[3])).vectors.tolist() == VECTORS[3:4].tolist()
            assert await docs.delete(IDS[3]) == {"deleted": 1, "count": 199, "version": 201}
            assert (await docs.describe())["count"] == 199
            assert await client.drop("docs") and await client.collections() == []

    asyncio.run(main())


@pytest.mark.parametrize("place", [np.array, gpu_topk.shared_copy])
def test_a_large_upsert_is_one_write_through_shared_memory(own_daemon, place):
    docs, vectors = gpu_topk.Client(own_daemon.unix).create("docs", 64, "dot"), place(oracle.ties((5000, 64)))
    assert docs.upsert(range(5000), vectors) == {"count": 5000, "version": 1}
    assert own_daemon.stat("regions") == 1
    assert (docs.fetch(limit=5000).vectors == vectors).all()


@pytest.fixture(scope="module")
def narrow():
    with Daemon("--max-request-size", "256KiB") as running:
        yield running


@pytest.mark.parametrize("address", ["unix", "tcp"])
def test_more_than_a_request_holds_goes_in_parts(narrow, torch, device, address):
    client, vectors = gpu_topk.Client(getattr(narrow, address)), oracle.ties((3000, 64))
    client.drop("docs")
    docs, ids = client.create("docs", 64, "dot", attributes=["row"]), np.arange(3000) % 2900
    written = docs.upsert(ids, torch.tensor(vectors, device=device), {"row": np.arange(3000)})
    assert written == {"count": 2900, "version": 4}
    got = docs.fetch([0, 99, 100, 1500, 2899])
    assert got.attributes["row"].tolist() == [2900, 2999, 100, 1500, 2899]
    assert (got.vectors == vectors[got.attributes["row"]]).all()

    vectors[1000] = np.inf
    with pytest.raises(
        gpu_topk.InvalidArgument, match=r"row 44\b.*from row 956; the rows before it are written"
    ):
        docs.upsert(ids + 5000, vectors, {"row": 0})
    with pytest.raises(gpu_topk.TooLarge if address == "tcp" else gpu_topk.InvalidArgument):
        docs.upsert(ids + 9000, vectors, {"row": 0}, atomic=True)
    assert docs.describe()["count"] == 2900 + 956


def test_a_file_goes_in_parts_as_it_is_mapped(narrow, tmp_path):
    np.save(tmp_path / "vectors.npy", vectors := np.asfortranarray(oracle.ties((3000, 64)).astype(">f2")))
    docs = gpu_topk.Client(narrow.unix).create("mapped", 64, "l2")
    assert docs.upsert(range(3000), np.load(tmp_path / "vectors.npy", mmap_mode="r"))["version"] == 2
    assert (docs.fetch(range(0, 3000, 7)).vectors == vectors[::7]).all()


DESCRIPTION = {"name": "docs", "dimension": 2, "metric": "dot", "dtype": "float32", "attributes": []}
WRITTEN = {"count": 1, "version": 1}


@pytest.mark.parametrize(
    "write",
    [
        lambda client, docs: client.create("docs", 2, "dot"),
        lambda client, docs: client.drop("docs"),
        lambda client, docs: docs.upsert(1, [1, 2]),
        lambda client, docs: docs.delete(1),
    ],
)
def test_a_write_is_repeated_only_if_it_was_not_applied(write):
    answers = [None, [DESCRIPTION], "overloaded: busy", "unavailable: stopping", None, True]
    with scripted(answers, heard := []) as address:
        client = gpu_topk.Client(address, retries=9, timeout=60)
        with pytest.raises(gpu_topk.ConnectionLost, match="may have been applied") as caught:
            write(client, client.collection("docs"))
        assert not pickle.loads(pickle.dumps(caught.value)).retryable
        client.ping()
    assert heard[2][2:] == heard[3][2:] == heard[4][2:] and heard[5][2] == "ping"


def test_parts_that_are_written_are_not_repeated_and_are_told():
    info = {"limits": {"max_request_size": 2048 + 2 * 16}}
    answers = [[DESCRIPTION], info, WRITTEN, "overloaded: busy", info, WRITTEN, b"", True]
    with scripted(answers, heard := []) as address:
        client = gpu_topk.Client(address, retries=1)
        with pytest.raises(gpu_topk.TimedOut, match="from row 4; the rows before it are written"):
            client.collection("docs").upsert(range(7), np.ones((7, 2), "f4"), timeout=2)
        client.ping()
    sent = [request[3][0]["ids"] for request in heard if request[2] == "upsert"]
    assert [np.frombuffer(ids, "i8").tolist() for ids in sent] == [[0, 1], [2, 3], [2, 3], [4, 5]]


def test_a_damaged_file_is_named(tmp_path):
    (tmp_path / "docs.collection").write_text("not a collection")
    with Daemon("--data-dir", str(tmp_path)) as daemon, pytest.raises(gpu_topk.NotFound, match="damaged"):
        gpu_topk.Client(daemon.unix).collection("docs")


def test_refusals():
    with Daemon("--read-only") as daemon, pytest.raises(gpu_topk.PermissionDenied):
        gpu_topk.Client(daemon.unix).create("docs", 2, "dot")
    with Daemon("--max-collection-memory", "4MiB") as daemon:
        docs = gpu_topk.Client(daemon.unix).create("docs", 256, "dot")
        with pytest.raises(gpu_topk.ResourceExhausted):
            docs.upsert(range(8192), np.ones((8192, 256), "f4"))
