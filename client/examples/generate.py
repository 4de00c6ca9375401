"""Generates three texts in one batch with distilgpt2: greedy, sampled, and sampled without the letter e.

Needs torch, transformers and gpu-topk-kernels, and no daemon.
"""

import re

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import gpu_topk

MODEL, PROMPT, STEPS = "distilbert/distilgpt2", "The old man sat down and", 10
device = "cuda" if torch.cuda.is_available() else "cpu"
tokenizer = AutoTokenizer.from_pretrained(MODEL)
model = AutoModelForCausalLM.from_pretrained(MODEL).to(device)

words = tokenizer.batch_decode([[i] for i in range(len(tokenizer))])
without_e = torch.tensor([[bool(re.fullmatch(" [a-df-z]+", word)) for word in words]], device=device)
mask_rows = torch.tensor([-1, -1, 0], device=device)  # only the last row is constrained
temperatures = torch.tensor([0, 0.8, 0.8], device=device)
seeds = torch.tensor([1, 2, 3], device=device)

tokens = torch.tensor([tokenizer.encode(PROMPT)] * 3, device=device)
lines = ["greedy:", "sampled:", "no e:"]
with torch.inference_mode():
    for step in range(STEPS):
        drawn = gpu_topk.sample(
            model(tokens).logits[:, -1],
            temperature=temperatures,
            top_p=0.9,
            seed=seeds,
            step=step,
            mask=without_e,
            mask_rows=mask_rows,
            logsumexp=True,
        )
        tokens = torch.cat([tokens, drawn.indices[:, None]], dim=1)
        logprobs = drawn.values - drawn.logsumexp  # the model's own, within the mask
        for row, (token, logprob) in enumerate(zip(drawn.indices.tolist(), logprobs.tolist(), strict=True)):
            lines[row] += f" {words[token]!r} {logprob:.1f}"
print(PROMPT, *lines, sep="\n")
