"""Makes a million real scores of each of two kinds, for gpu.py --real. Needs transformers, and fetches two
models (both Apache-2.0) from Hugging Face. The text is Python's own reference manual."""

import argparse
import re
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
import torch
from torch import Tensor
from transformers import AutoModel, AutoModelForCausalLM, AutoTokenizer

LANGUAGE_MODEL = "distilbert/distilgpt2"
EMBEDDING_MODEL = "sentence-transformers/all-MiniLM-L6-v2"


def passages(count: int) -> list[str]:
    """Consecutive runs of twelve words."""
    words = re.findall(r"[A-Za-z][\w'.,-]*", " ".join(topics.values()))
    return [" ".join(words[12 * place : 12 * (place + 1)]) for place in range(count)]


def logits(prompts: list[str]) -> Tensor:
    """Each prompt's next-token logits."""
    tokenizer = AutoTokenizer.from_pretrained(LANGUAGE_MODEL)
    model = AutoModelForCausalLM.from_pretrained(LANGUAGE_MODEL)
    return torch.stack([model(**tokenizer(prompt, return_tensors="pt")).logits[0, -1] for prompt in prompts])


def similarities(texts: list[str], queries: int) -> Tensor:
    """The cosine similarity of some of the texts, evenly spread, to each of them."""
    tokenizer = AutoTokenizer.from_pretrained(EMBEDDING_MODEL)
    model = AutoModel.from_pretrained(EMBEDDING_MODEL)
    sums = []
    for start in range(0, len(texts), 64):
        batch = tokenizer(texts[start : start + 64], padding=True, return_tensors="pt")
        sums.append((model(**batch).last_hidden_state * batch["attention_mask"][..., None]).sum(1))
    embeddings = torch.nn.functional.normalize(torch.cat(sums))
    return embeddings[:: len(texts) // queries] @ embeddings.T


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="receives logits.npy and similarities.npy")
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    texts = passages(2048)
    with torch.inference_mode():
        np.save(folder / "logits.npy", logits(texts[::100]).numpy())
        np.save(folder / "similarities.npy", similarities(texts, 512).numpy())


if __name__ == "__main__":
    main()
