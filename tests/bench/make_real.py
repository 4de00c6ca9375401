"""Makes a million real logits and a million real embedding scores for gpu.py --real, by giving more text to
the scripts that made the samples. Needs transformers. The text is Python's own reference manual."""

import argparse
import re
import subprocess
import sys
from pathlib import Path
from pydoc_data.topics import topics

from binding import ROOT


def passages(count: int) -> list[str]:
    """Consecutive runs of twelve words."""
    words = re.findall(r"[A-Za-z][\w'.,-]*", " ".join(topics.values()))
    return [" ".join(words[12 * place : 12 * (place + 1)]) for place in range(count)]


def make(script: str, folder: Path, **texts: list[str]) -> None:
    for name, lines in texts.items():
        (folder / f"{name}.txt").write_text("\n".join(lines), encoding="utf-8")
    flags = [f"--{name}={folder / name}.txt" for name in texts]
    subprocess.run(
        [sys.executable, ROOT / "client/examples/data" / script, "--out", folder, *flags], check=True
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="receives logits.npy, scores.npy and their texts")
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    texts = passages(2048)
    make("make_logits.py", folder, prompts=texts[::100])
    make("make_embeddings.py", folder, queries=texts[::4], sentences=texts)


if __name__ == "__main__":
    main()
