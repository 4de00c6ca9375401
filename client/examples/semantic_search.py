"""Semantic search over real embeddings, with a filter, an update and a delete."""

from pathlib import Path

import numpy as np

import gpu_topk

DATA = Path(__file__).parent / "data"
texts = (DATA / "sentences.txt").read_text(encoding="utf-8").splitlines()
vectors = np.load(DATA / "embeddings.npy")
query = np.load(DATA / "query_embeddings.npy")[0]  # "How do I keep my bread from going stale?"


def show(title: str, matches: gpu_topk.Matches) -> None:
    print(title)
    for score, number in zip(*matches, strict=True):
        print(f"  {score:.2f} {number:2} {texts[number]}")


with gpu_topk.Client() as client:
    docs = client.create("example-sentences", 384, "cosine", attributes=["words"])
    docs.upsert(range(len(texts)), vectors, {"words": [len(text.split()) for text in texts]})
    show("The nearest:", docs.search(query, 3))
    show("Of at most ten words:", docs.search(query, 3, where={"words": {"max": 10}}))

    texts[0] = texts[24]  # the daemon keeps no text, so an edit is a new vector under the old id
    docs.upsert(0, vectors[24], {"words": len(texts[0].split())})
    show("Once 0 is about a train:", docs.search(query, 3))

    docs.delete([2])
    show("Once 2 is deleted:", docs.search(query, 3))
    client.drop(docs.name)
