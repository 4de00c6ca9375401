"""gpu-topk sample, and the main command's --logsumexp and --packed."""

import numpy as np
import pytest
from programs import DATA, best, column, rank, refusal, run, strict_json

LOGITS = np.load(DATA / "logits.npy").astype(np.float64)


def drawn(*arguments, stdin=""):
    return strict_json(run("gpu-topk", "sample", "--json", *arguments, stdin=stdin).stdout)["rows"]


def test_temperature_0_takes_the_best():
    rows = drawn(DATA / "logits.npy", "-t", 0, "--labels", DATA / "tokens.txt")
    assert [(row["labels"], row["logprobs"], row["kept"]) for row in rows] == [
        ([token], [0], 1) for token in (" Francisco", " Thursday", " tea")
    ]


def test_a_draw_has_its_share_of_what_was_kept():
    rows = drawn(DATA / "logits.npy", "-k", "5,50,0", "-t", 2, "--seed", 2**64 - 1, "--logsumexp")
    for row, logits, k in zip(rows, LOGITS, (5, 50, 50257), strict=True):
        kept = best(logits, k)
        assert row["indices"][0] in kept and row["kept"] == k
        share = logits[row["indices"][0]] / 2 - np.logaddexp.reduce(logits[kept] / 2)
        assert row["logprobs"][0] == pytest.approx(share, abs=1e-4)
        assert row["logsumexp"] == pytest.approx(np.logaddexp.reduce(logits), abs=1e-4)


def test_the_seed_and_step_decide():
    def index(*flags):
        return drawn(*flags, stdin="0 " * 5000)[0]["indices"][0]

    assert index("--seed", 0) == index("--seed", 0, "--step", 0)
    assert len({index("--seed", 0), index("--seed", 1), index("--seed", 0, "--step", 1)}) == 3


@pytest.mark.parametrize(
    ("flags", "kept"), [("--top-p 0.7", 2), ("--min-p 0.2", 2), ("--min-p 0", 4), ("--top-p 0", 1)]
)
def test_what_is_kept(flags, kept):
    assert drawn(*flags.split(), stdin="3 2 1 0")[0]["kept"] == kept


def test_a_mask_or_a_missing_cell_keeps_an_element_from_the_draw(tmp_path):
    (tmp_path / "mask").write_text("1 1 0\n0 0 0\n")
    rows = drawn("--mask", "mask", stdin="NA -50 9\n1 2 3\n")
    assert [(row["indices"], row["kept"]) for row in rows] == [([1], 1), ([], 0)]


def test_mistakes():
    assert "differ in length" in refusal("sample", stdin="1 2 3\n4 5\n")
    assert "--seed: must be a whole number" in refusal("sample", "--seed=-1", status=2)
    assert "top_p" in refusal("sample", "--top-p", 2, stdin="1 2")


def test_logsumexp_takes_integers_and_passes_over_missing_cells():
    sums = column("logsumexp", "--logsumexp", "-k", 1, stdin="-5 NA -5\n1 2 3\n")
    assert sums == pytest.approx([np.log(2) - 5, np.logaddexp.reduce([1, 2, 3])], abs=1e-5)


def test_packed_prints_the_same():
    table = "1 2 3 4\n5\n7 6\n"
    assert rank("--packed", "-k", 3, stdin=table) == rank("-k", 3, stdin=table)
    assert column("indices", "--packed", "-k", "2,0,1", stdin=table) == [[3, 2], [], [0]]
