"""Makes real embeddings whose scores crowd together, for the search benchmark. Needs transformers.

They are intfloat/e5-small-v2's unit vectors, as float16, of short definitions from Princeton University's
WordNet 3.0 (Debian's package wordnet-base). Their order is random, so any run of rows may serve as queries.
"""

import argparse
import random
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import AutoModel, AutoTokenizer

MODEL = "intfloat/e5-small-v2"
WORDS = range(4, 11)
BATCH, SAVE_EVERY = 64, 5000


def definitions(wordnet: Path) -> list[str]:
    """Each entry ends in a bar, its definition, and after a semicolon any others and its examples."""
    lines = (line for path in wordnet.glob("data.*") for line in path.read_text("utf-8").splitlines())
    found = {line.partition(" | ")[2].partition(";")[0].strip() for line in lines}
    texts = sorted(text for text in found if len(text.split()) in WORDS)
    random.Random(0).shuffle(texts)
    return texts


@torch.inference_mode()
def embed(texts: list[str], tokenizer: Any, model: Any) -> torch.Tensor:
    """The mean of each text's tokens, as the model was trained. A batch has texts of one length."""
    tokens = tokenizer([f"passage: {text}" for text in texts])["input_ids"]
    lengths = torch.tensor([len(row) for row in tokens])
    means = torch.empty(len(texts), model.config.hidden_size)
    for length in set(lengths.tolist()):
        for rows in torch.split(torch.where(lengths == length)[0], BATCH):
            means[rows] = model(torch.tensor([tokens[row] for row in rows])).last_hidden_state.mean(dim=1)
    return torch.nn.functional.normalize(means, dim=1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="the .npy file, which grows as the work goes on")
    parser.add_argument("--count", type=int, default=45000, help="the most vectors to make")
    parser.add_argument("--wordnet", type=Path, default=Path("/usr/share/wordnet"))
    args = parser.parse_args()
    if not (texts := definitions(args.wordnet)[: args.count]):
        parser.error(f"{args.wordnet} has no definitions; install wordnet-base")

    tokenizer, model = AutoTokenizer.from_pretrained(MODEL), AutoModel.from_pretrained(MODEL)
    parts = []
    for first in range(0, len(texts), SAVE_EVERY):
        parts.append(embed(texts[first : first + SAVE_EVERY], tokenizer, model).half().numpy())
        np.save(args.out, np.concatenate(parts))
        print(f"{sum(map(len, parts))} of {len(texts)}", flush=True)


if __name__ == "__main__":
    main()
