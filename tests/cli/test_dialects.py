"""Random tables in random dialects: each is read rightly, or refused as ambiguous until flags settle it."""

import csv
import io
import random
import re
import subprocess

from programs import run, strict_json

DIALECTS = [(",", "."), (";", ","), (";", "."), ("\t", "."), ("\t", ","), (",", ","), (" ", "."), (" ", ",")]
TITLES = ["Scores", "Run 7", "Top scores, by town", "Exported 2024-01-05"]


def make_case(rng):
    """Returns a text, the flags to read it with, those that name its dialect, and its rows of numbers."""
    height, width, decimals = rng.randint(2, 5), rng.randint(1, 4), rng.choice([0, 1, 2, 3])
    least, most = rng.choice([(0, 9), (-500, 500), (0, 90_000)])
    numbers = [[round(rng.uniform(least, most), decimals) for _ in range(width)] for _ in range(height)]
    delimiter, mark = rng.choice(DIALECTS)
    lines = [[f"{x:.{decimals}f}".replace(".", mark) for x in row] for row in numbers]
    header = list("abcd"[:width])
    if rng.random() < 0.4:
        header = ["town", *header]
        lines = [[rng.choice(["Oslo", "La Paz", "Zone 9", "Bath, UK"]), *line] for line in lines]

    flags = []
    if rng.random() < 0.6:
        lines.insert(0, header)
        if rng.random() < 0.5:
            flags, numbers = ["--column", "a"], [row[:1] for row in numbers]
    if rng.random() < 0.3:
        lines[:0] = [[rng.choice(TITLES)], []]
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(lines)
    rows = numbers if len(numbers[0]) > 1 else [[row[0] for row in numbers]]
    return text.getvalue(), flags, ["--delimiter", delimiter, "--decimal", mark], rows


def test_no_table_is_misread():
    cases, refused = 300, 0
    for seed in range(cases):
        text, flags, dialect, rows = make_case(random.Random(seed))
        command = ["gpu-topk", "--json", "--output-ordering", "by_index", *flags]
        done = subprocess.run(command, input=text, capture_output=True, text=True, timeout=60)
        if done.returncode:
            assert re.search(r"line \d+: .* could (be one number|have three decimals)", done.stderr), text
            done = run(*command, *dialect, stdin=text)
            refused += 1
        assert [row["values"] for row in strict_json(done.stdout)["rows"]] == rows, text
    assert refused < cases // 5
