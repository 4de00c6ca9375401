"""The Python examples of collections and sampling."""

import ast
import re
import runpy

import numpy as np
import pytest
from daemons import ROOT

EXAMPLES = ROOT / "client/examples"
VECTORS = np.load(EXAMPLES / "data/embeddings.npy")


@pytest.fixture
def shown(daemon, client, monkeypatch, capsys):
    """Runs an example, and gives the ids under each of its titles."""

    def run(name):
        monkeypatch.setenv("GPU_TOPK_ADDRESS", daemon.unix)
        before = client.collections()
        runpy.run_path(str(EXAMPLES / name))
        assert client.collections() == before
        blocks = re.split(r"^\S.*\n", capsys.readouterr().out, flags=re.MULTILINE)[1:]
        return [[int(line.split()[1]) for line in block.splitlines()] for block in blocks]

    return run


def test_semantic_search(shown):
    texts = (EXAMPLES / "data/sentences.txt").read_text(encoding="utf-8").splitlines()
    order = np.argsort(-np.load(EXAMPLES / "data/scores.npy")[0]).tolist()
    assert order[:2] == [0, 2]
    short = [i for i in order if len(texts[i].split()) <= 10]
    assert shown("semantic_search.py") == [order[:3], short[:3], order[1:4], order[2:5]]


def test_recommender(shown):
    for ids, seen in zip(shown("recommender.py"), ([0, 2, 3], [16, 17], [8, 9, 11, 13]), strict=True):
        order = np.argsort(-(VECTORS @ VECTORS[seen].mean(0)))
        assert order[0] in seen and ids == [i for i in order if i not in seen][:2]


@pytest.mark.kernels
def test_generate(torch, capsys):
    transformers = pytest.importorskip("transformers")
    try:
        transformers.AutoConfig.from_pretrained("distilbert/distilgpt2")
    except OSError:
        pytest.skip("the model cannot be downloaded")
    names = runpy.run_path(str(EXAMPLES / "generate.py"))
    lines = capsys.readouterr().out.splitlines()[1:]
    greedy, sampled, constrained = (re.findall(r""" ('.*?'|".*?") (-?\d+\.\d)""", line) for line in lines)
    assert len(greedy) == len(sampled) == len(constrained) == names["STEPS"] and greedy != sampled
    assert all(re.fullmatch("' [a-df-z]+'", word) for word, _ in constrained)

    tokens = names["tokenizer"].encode(names["PROMPT"])
    for word, logprob in greedy[:3]:
        best = (
            names["model"](torch.tensor([tokens], device=names["device"])).logits[0, -1].log_softmax(0).max(0)
        )
        assert names["words"][best.indices] == ast.literal_eval(word)
        assert best.values.item() == pytest.approx(float(logprob), abs=0.06)
        tokens.append(best.indices.item())
