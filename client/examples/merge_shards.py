"""Sharded logits: one more top-k over the shards' winners gives exactly the answer for the whole."""

from itertools import pairwise
from pathlib import Path

import numpy as np

import gpu_topk

K = 20
logits = np.load(Path(__file__).parent / "data/logits.npy").round()  # negative, and full of ties
edges = [0, 8, 20000, 35000, logits.shape[1]]

with gpu_topk.Client() as client:
    # Each shard labels its elements with their place in the whole. The threshold leaves some rows short, and
    # their padding has the id -1, which cannot win in the merge although its value, 0, is the greatest.
    shards = [
        client.topk(logits[:, start:end], K, ids=np.arange(start, end), threshold=-60)
        for start, end in pairwise(edges)
    ]
    # Joined in the shards' order, equal values still stand in the order of their places.
    values = np.concatenate([shard.values for shard in shards], axis=1)
    ids = np.concatenate([shard.ids for shard in shards], axis=1)
    merged = client.topk(values, K, ids=ids)
    whole = client.topk(logits, K, threshold=-60)

print(merged.ids.tolist())
print("the same as for the whole:", np.array_equal(merged.ids, whole.indices))
