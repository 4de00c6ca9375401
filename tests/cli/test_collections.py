"""load, search, export, list, drop and bench search."""

import itertools
import os
import pty
import socketserver
import subprocess
import threading
from pathlib import Path

import msgpack
import numpy as np
import pytest
from daemons import Daemon
from programs import DATA, best, column, refusal, run, strict_json

POINTS = "3 1\n1 1\n5 1\n2 1\n4 1\n"


def listed():
    return {entry["name"]: entry for entry in strict_json(run("gpu-topk", "list", "--json").stdout)}


def found(*arguments, stdin="1 0"):
    return [
        row["ids"]
        for row in strict_json(run("gpu-topk", "search", "--json", *arguments, stdin=stdin).stdout)["rows"]
    ]


@pytest.fixture(autouse=True)
def no_collection_stays(environment):
    yield
    os.chdir("/")  # away from any file that is named as a command
    for name in listed():
        run("gpu-topk", "drop", name)


@pytest.fixture
def points():
    """Against the query 1 0, each scores its own id."""
    flags = "--metric dot --ids 3,1,5,2,4 --attribute year=2003,2001,2005,2002,-2004 --attribute shelf=7"
    done = run("gpu-topk", "load", "points", "-", *flags.split(), stdin=POINTS)
    assert (done.stdout, done.stderr) == ("stored 5 vectors of dimension 2 in points, which now has 5\n", "")


def test_the_sample_finds_its_sentences():
    run("gpu-topk", "load", "docs", DATA / "embeddings.npy", "--metric", "cosine")
    labels = ["--labels", DATA / "sentences.txt", "--row-labels", DATA / "queries.txt"]
    done = run("gpu-topk", "search", "docs", DATA / "query_embeddings.npy", "--json", *labels)
    rows, scores = strict_json(done.stdout)["rows"], np.load(DATA / "scores.npy")
    assert [row["ids"] for row in rows] == best(scores, 10)
    assert np.allclose([row["scores"] for row in rows], -np.sort(-scores)[:, :10], atol=1e-5)
    assert "stays fresh" in rows[0]["labels"][0]
    assert [row["label"] for row in rows] == (DATA / "queries.txt").read_text().splitlines()


@pytest.mark.parametrize(
    ("flags", "ids"),
    [
        ("-k 2", [5, 4]),
        ("-k 0", []),
        ("--where year=2002..2003", [3, 2]),
        ("--where year=..-1", [4]),
        ("--where year=2003.. --where shelf=7", [5, 3]),
        ("--where year=2001,-2004", [4, 1]),
        ("--allow 1,2,99 --exclude 2", [1]),
        ("--threshold 3.5", [5, 4]),
    ],
)
def test_filters(points, flags, ids):
    assert found("points", *flags.split()) == [ids]


@pytest.mark.parametrize("empty", ["@nothing.txt", "@line.txt", "@none.npy"])
def test_an_empty_list_names_no_id(points, empty):
    Path("nothing.txt").touch()
    Path("line.txt").write_text("\r\n")
    np.save("none.npy", np.zeros(0, np.int64))
    assert found("points", "--exclude", empty) == [[5, 4, 3, 2, 1]]
    assert found("points", "--allow", empty) == [[]]


@pytest.mark.parametrize(
    ("words", "text", "note"),
    [
        ("load c in --metric dot", ",0,1\n10,1.5,2\n20,3,4\n", '"10" on line 2 gets the id 0'),
        ("load c in --metric dot --first-id 10", ",0,1\n10,1.5,2\n11,3,4\n", ""),
        ("load c in --metric dot", "7,1.5,2\n9,3,4\n", "column 1 has only whole numbers"),
        ("load c in --metric dot", "7,1,2\n9,3,4\n", ""),
        (
            "load c in --metric dot",
            "1.5,2\n,\n3,4\n",
            "line 2 is empty, and is not counted in indices or rows\n",
        ),
        ("search points --exclude @in", "0\n5\n", "the 0 on line 1 is in the list"),
        ("search points --exclude @in", "0\n1\n", ""),
        ("search points --allow 1 --labels in", "text\na\nb\nc\nd\ne\n", "6 lines for 5 vectors"),
        ("search points --allow 1 --labels in", "a\nb\nc\nd\ne\n\n", ""),
    ],
)
def test_what_may_shift_an_id_gets_a_note(points, words, text, note):
    Path("in").write_text(text)
    said = run("gpu-topk", *words.split(), stdin="1 0").stderr
    assert note in said and bool(said) == bool(note)


def test_a_load_names_a_damaged_file():
    Path("data").mkdir()
    Path("data/c.collection").write_text("not a collection")
    with Daemon("--data-dir", str(Path("data").resolve())) as durable:
        assert "damaged" in refusal("load", "c", "-", "--metric", "dot", "-a", durable.unix, stdin="1 2")


def test_ties_go_by_id_and_an_answer_can_be_saved(points):
    flags = "-k 3 --tie-break prefer_larger_index --allow 1,4 --save-ids ids.npy --save-scores scores.npy"
    assert run("gpu-topk", "search", "points", *flags.split(), stdin="0 1\n-1 0\n").stdout == ""
    assert np.load("ids.npy").tolist() == [[4, 1, -1], [1, 4, -1]]
    assert np.load("scores.npy").tolist() == [[1, 1, -np.inf], [-1, -4, -np.inf]]


@pytest.mark.parametrize(
    ("saved", "store", "exported"),
    [("<f4", "float32", "f4"), (">f8", "float16", "f2"), ("i1", "bfloat16", "f4"), ("<i8", "float32", "f4")],
)
def test_what_is_exported_is_what_was_loaded(saved, store, exported):
    vectors = np.random.default_rng(0).integers(-100, 100, (50, 7))
    ids = np.arange(50)[::-1] * 2**56
    np.save("in.npy", np.asfortranarray(vectors.astype(saved)))
    np.save("in-ids.npy", ids)
    flags = f"--metric l2 --store {store} --ids @in-ids.npy --attribute twin=@in-ids.npy"
    run("gpu-topk", "load", "c", "in.npy", *flags.split())
    assert "pass --ids" in run("gpu-topk", "export", "c", "out.npy").stderr
    assert (
        run("gpu-topk", "export", "c", "out.npy", "--ids", "ids.npy", "--attribute", "twin=twin.npy").stderr
        == ""
    )
    assert np.load("out.npy").dtype == exported and np.array_equal(np.load("out.npy"), vectors[::-1])
    assert np.load("ids.npy").tolist() == np.load("twin.npy").tolist() == sorted(ids)


@pytest.mark.parametrize("route", ["unix", "tcp"])
def test_a_file_larger_than_a_request_goes_in_and_out_with_a_progress_bar(route):
    vectors = np.random.default_rng(0).standard_normal((5000, 256), np.float32)
    np.save("in.npy", vectors)
    with Daemon("--max-request-size", "1MiB") as small:
        for words in (["load", "c", "in.npy", "--metric", "dot"], ["export", "c", "out.npy"]):
            screen, terminal = pty.openpty()
            subprocess.run(
                ["gpu-topk", *words, "-a", getattr(small, route)], stderr=terminal, check=True, timeout=60
            )
            shown = os.read(screen, 4096)
            os.close(terminal)
            os.close(screen)
            assert b"0%  0 of 5000 vectors" in shown and shown.endswith(b"\r\033[K")
    assert np.array_equal(np.load("out.npy"), vectors)


def test_a_load_that_fails_late_says_what_is_stored():
    vectors = np.lib.format.open_memmap("in.npy", "w+", np.float64, (1030, 8192))
    vectors[1027, 5] = np.nan
    vectors.flush()
    message = refusal("load", "c", "in.npy", "--metric", "l2", "--store", "float16")
    assert "row 3" in message and "its first 1024 rows are stored" in message
    assert "all of it again with --first-id 0" in message
    assert listed()["c"]["count"] == 1024


@pytest.mark.parametrize(
    "table",
    [",0,1\n0,1.5,2\n1,3,-4\n", "\ufeffname;x;y\r\nfig;1,5;2\r\nkiwi;3;-4\r\n", "1.5e0 2\n\n3 -4"],
    ids=["pandas", "spreadsheet", "typed"],
)
def test_text_gives_the_same_vectors(table):
    run("gpu-topk", "load", "c", "-", "--metric", "l2", stdin=table)
    run("gpu-topk", "export", "c", "out.npy")
    assert np.load("out.npy").tolist() == [[1.5, 2], [3, -4]]


def test_a_second_file_does_not_replace_the_first_by_default(points):
    flags = ["load", "points", "-", "--attribute", "shelf=1", "--attribute", "year=1"]
    assert "pass --first-id or --ids" in refusal(*flags, stdin="9 9")
    assert "now has 6" in run("gpu-topk", *flags, "--first-id", 100, stdin="9 9").stdout
    assert found("points", "-k", 1) == [[100]]


def test_an_empty_array_makes_an_empty_collection():
    np.save("none.npy", np.zeros((0, 3), np.float32))
    run("gpu-topk", "load", "c", "none.npy", "--metric", "dot")
    assert found("c", stdin="1 2 3") == [[]]
    run("gpu-topk", "export", "c", "out.npy")
    assert np.load("out.npy").shape == (0, 3)


@pytest.mark.parametrize(
    ("words", "stdin", "status", "text"),
    [
        ("load new", "", 2, "name a collection and a file"),
        ("load new - more", "", 2, "more: unexpected argument"),
        ("load new -", "1 2", 1, "pass --metric"),
        ("load a/b - --metric dot", "1 2", 1, "a name must be"),
        ("load new - --metric dot", "1 2\n3 NA\n5 6", 1, "line 2"),
        ("load new - --metric dot", "1 2 3\n4 5\n", 1, "line 2 has 2 numbers, but others have 3"),
        ("load new - --metric dot", "ID,x,y\n7,1,2\n", 1, 'the column "ID" would become part of each vector'),
        ("load new - --metric dot", "Doc_ID,x,y\n7,1,2\n", 1, "would become part of each vector"),
        ("load new - --metric dot", "x,name,y\n1.5,fig,2\n", 1, "only the first column may hold text"),
        ("load new - --metric dot", "x,Unnamed: 0\n1.5,0\n", 1, "would become part of each vector"),
        ("load new - --metric dot --ids 1", "1 2\n3 4", 1, "each of the 2 vectors; got 1"),
        ("load new - --metric dot --ids 1,-2", "1 2\n3 4", 1, "that of row 1 is -2"),
        ("load new - --metric dot --first-id 9223372036854775807", "1 2\n3 4", 1, "leaves no room"),
        ("load new - --ids 1 --first-id 1", "", 2, "pass one"),
        ("load new - --attribute year", "", 2, "NAME=LIST"),
        ("load new - --attribute a=1 --attribute a=2", "", 2, "a is given twice"),
        ("load points - --ids 9", "1 2 3", 1, "has 3 numbers in a row, but the collection's vectors have 2"),
        ("load points - --ids 9 --metric l2", "1 2", 1, "the collection has dot"),
        ("load points - --ids 9 --attribute year=1", "1 2", 1, "shelf"),
        ("search new", "1 2", 1, "not_found"),
        ("search points", "1 2 3 4", 1, "has 4 numbers in a row"),
        ("search points --where year=1..x", "1 2", 1, "a range is"),
        ("search points --where size=1", "1 2", 1, "size"),
        ("search points --labels labels.txt", "1 0", 1, "has 2 lines, and so none for the id 5"),
        ("search points --save-ids labels.txt --save-scores labels.txt", "1 0", 1, "is named for two arrays"),
        ("search points --save-ids labels.txt --save-scores no/out.npy", "1 0", 1, "No such file"),
        ("export new out.npy", "", 1, "not_found"),
        ("export points labels.txt --attribute size=size.npy", "", 1, "no attribute size"),
        ("export points labels.txt --ids labels.txt", "", 1, "is named for two arrays"),
        ("export points .", "", 1, "over an ordinary file"),
        ("export points no/out.npy", "", 1, "No such file"),
        ("drop new", "", 1, "no such collection"),
        ("--json list", "", 2, "a command comes before its flags"),
        ("bench search points - --batch 2", "1 2", 1, "fewer than a --batch"),
        ("bench search points --transport cuda", "", 2, "inline or shared"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(points, words, stdin, status, text):
    Path("labels.txt").write_text("a\nb\n")
    assert text in refusal(*words.split(), stdin=stdin, status=status)
    assert {name: entry["version"] for name, entry in listed().items()} == {"points": 1}
    assert os.listdir() == ["labels.txt"] and Path("labels.txt").read_text() == "a\nb\n"


@pytest.mark.parametrize("flag", ["--exclude=@in", "--allow=@in", "--where=year=@in"])
def test_a_table_is_not_one_list(points, flag):
    Path("in").write_text("user,item\n1,5\n2,4\n")
    assert "a single row or column" in refusal("search", "points", flag, stdin="1 0\n0 1")


def test_a_private_file_stays_private(points):
    Path("out.npy").touch(0o600)
    run("gpu-topk", "export", "points", "out.npy")
    assert Path("out.npy").stat().st_mode & 0o777 == 0o600 and len(np.load("out.npy")) == 5


def test_drop(points):
    run("gpu-topk", "drop", "points")
    run("gpu-topk", "drop", "points", "--if-exists")
    assert listed() == {}


@pytest.mark.parametrize("name", ["sample", "load", "search", "export", "list", "drop"])
def test_a_file_with_a_commands_name_is_ranked(name):
    Path(name).write_text("4 9 7")
    assert strict_json(run("gpu-topk", name, "-k", 1, "--json").stdout)["rows"][0]["indices"] == [1]
    assert run("gpu-topk", name).stdout.startswith("index")
    assert column("indices", name) == [[1, 2, 0]]


def test_a_command_that_cannot_mean_that_file_is_run(points):
    Path("search").write_text("1 0")
    Path("list").mkdir()
    assert found("points", "search", "-k", 1) == [[5]]
    assert list(listed()) == ["points"]


@pytest.mark.parametrize("flags", ["--batch 3 -c 2 --depth 2 --where year=0..", "--transport inline -k 0"])
def test_bench(points, flags):
    report = strict_json(
        run("gpu-topk", "bench", "search", "points", "-d", "50ms", "--json", *flags.split()).stdout
    )
    assert report["requests"] > 0 and report["changed"] == 0
    assert report["queries_per_second"] == pytest.approx(
        report["requests_per_second"] * report["batch"], rel=0.01
    )


@pytest.mark.parametrize(("version", "status", "text"), [(1, 1, "wrong answer"), (2, 0, "changed")])
def test_bench_notices_a_reply_that_differs(version, status, text):
    """A daemon whose second and later searches have another score."""
    searches = itertools.count()

    class Handler(socketserver.StreamRequestHandler):
        rbufsize = 0

        def handle(self):
            for _, number, method, _ in msgpack.Unpacker(self.rfile):
                result = {"dtype": "float32", "version": 1}
                if method == "collections":
                    result = [{"name": "c", "dimension": 1, "metric": "dot", "dtype": "float32"}]
                elif method == "search":
                    result |= {
                        "ids": bytes(8),
                        "scores": bytes(4),
                        "counts": np.int64(1).tobytes(),
                        "shape": [1, 1],
                    }
                    result |= (
                        {"scores": np.float32(-0.0).tobytes(), "version": version} if next(searches) else {}
                    )
                self.wfile.write(msgpack.packb([1, number, None, result]))

    with socketserver.UnixStreamServer("socket", Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            words = "bench search c - -d 20ms --transport inline -a unix:socket"
            done = run("gpu-topk", *words.split(), stdin="1", status=status)
        finally:
            server.shutdown()
    assert text in done.stdout + done.stderr
