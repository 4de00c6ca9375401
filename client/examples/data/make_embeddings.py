"""Writes all-MiniLM-L6-v2's embeddings of the sentences and the queries, and their similarities.

Needs numpy, torch and transformers. With no arguments it makes the shipped sample again.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from transformers import AutoModel, AutoTokenizer

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
HERE = Path(__file__).parent
BATCH = 64


def embed(path: Path) -> torch.Tensor:
    """A unit vector for each line: the mean of its tokens' vectors, as the model was trained."""
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    model = AutoModel.from_pretrained(MODEL)
    lines = path.read_text(encoding="utf-8").splitlines()
    sums = []
    for first in range(0, len(lines), BATCH):
        batch = tokenizer(lines[first : first + BATCH], padding=True, truncation=True, return_tensors="pt")
        sums.append((model(**batch).last_hidden_state * batch["attention_mask"].unsqueeze(-1)).sum(dim=1))
    return torch.nn.functional.normalize(torch.cat(sums), dim=1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--queries", type=Path, default=HERE / "queries.txt", help="one query a line")
    parser.add_argument("--sentences", type=Path, default=HERE / "sentences.txt", help="one sentence a line")
    parser.add_argument("--out", type=Path, default=HERE, help="the folder to write to")
    args = parser.parse_args()

    with torch.inference_mode():
        sentences, queries = embed(args.sentences), embed(args.queries)
    np.save(args.out / "embeddings.npy", sentences.numpy())
    np.save(args.out / "query_embeddings.npy", queries.numpy())
    np.save(args.out / "scores.npy", (queries @ sentences.T).numpy())


if __name__ == "__main__":
    main()
