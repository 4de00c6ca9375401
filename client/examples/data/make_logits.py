"""Writes distilgpt2's next-token logits as logits.npy, and its vocabulary as tokens.txt.

Needs numpy, torch and transformers. With no arguments it makes the shipped sample again.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

MODEL = "distilbert/distilgpt2"
HERE = Path(__file__).parent


def one_line(token: str) -> str:
    """Spells line breaks and other unprintable characters as escapes."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in token)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prompts", type=Path, default=HERE / "prompts.txt", help="one prompt a line")
    parser.add_argument("--positions", type=int, default=1, help="rows for each prompt: its last N positions")
    parser.add_argument("--out", type=Path, default=HERE, help="the folder to write to")
    args = parser.parse_args()

    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    model = AutoModelForCausalLM.from_pretrained(MODEL)
    with torch.inference_mode():
        rows = [
            model(**tokenizer(prompt, return_tensors="pt")).logits[0, -args.positions :]
            for prompt in args.prompts.read_text(encoding="utf-8").splitlines()
        ]
    np.save(args.out / "logits.npy", torch.cat(rows).float().numpy())

    tokens = tokenizer.batch_decode([[i] for i in range(len(tokenizer))], clean_up_tokenization_spaces=False)
    (args.out / "tokens.txt").write_text("".join(one_line(t) + "\n" for t in tokens), encoding="utf-8")


if __name__ == "__main__":
    main()
