"""Recommends to each user the items nearest to their taste, and leaves out those that they have seen."""

from pathlib import Path

import numpy as np

import gpu_topk

DATA = Path(__file__).parent / "data"
titles = (DATA / "sentences.txt").read_text(encoding="utf-8").splitlines()
vectors = np.load(DATA / "embeddings.npy")

seen = {"a baker": [0, 2, 3], "a stargazer": [16, 17], "a technician": [8, 9, 11, 13]}
tastes = np.stack([vectors[history].mean(axis=0) for history in seen.values()])

with gpu_topk.Client() as client:
    items = client.create("example-items", 384, "dot")
    items.upsert(range(len(vectors)), vectors)
    scores, ids = items.search(tastes, 2, exclude=list(seen.values()))  # one scan serves all the users
    client.drop(items.name)

for user, own_scores, own_ids in zip(seen, scores, ids, strict=True):
    print(f"For {user}:")
    for score, item in zip(own_scores, own_ids, strict=True):
        print(f"  {score:.2f} {item:2} {titles[item]}")
