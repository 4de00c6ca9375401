"""`gpu_topk.sample` on tensors: eager, compiled, exported and in a CUDA graph."""

import io

import oracle
import pytest
from test_sample import LOGITS, MISTAKES, arrays_of

import gpu_topk

torch = pytest.importorskip("torch")
pytest.importorskip("gpu_topk.torch")
pytestmark = pytest.mark.kernels


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()


def assert_same(ours, theirs):
    oracle.assert_same(*(arrays_of(each, lambda tensor: tensor.cpu().numpy()) for each in (ours, theirs)))


def columns(device, rows, n):
    numbers = torch.arange(rows, device=device)
    return {
        "temperature": (numbers % 3).bfloat16(),
        "k": numbers.int() * 40,
        "top_p": 1 / (1 + numbers.double() / 16),
        "seed": numbers - 1,
        "step": torch.tensor(9, device=device),
        "mask": torch.arange(n, device=device) % torch.tensor([[2], [3]], device=device) == 1,
        "mask_rows": (numbers + 1) % 3 - 1,
    }


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "float16", "float64"])
def test_tensors_give_the_daemons_bytes(client, device, dtype):
    x = torch.tensor(LOGITS, device=device, requires_grad=True).to(getattr(torch, dtype))
    for options in (
        columns(device, *x.shape),
        columns("cpu", *x.shape),
        {name: column for name, column in columns(device, *x.shape).items() if "mask" not in name},
        {"k": 50, "top_p": 0.9, "seed": 2**63},
    ):
        drawn = gpu_topk.sample(x, min_p=1e-5, logsumexp=True, **options)
        assert drawn.indices.device == x.device and not drawn.values.requires_grad
        assert_same(drawn, client.sample(x, min_p=1e-5, logsumexp=True, **options))
    assert_same(gpu_topk.sample(x.T[:99], uniform=0.5), gpu_topk.sample(x.T[:99], uniform=0.5, backend="cpu"))


def test_a_mistake_is_named_after_a_call_that_looks_alike(device):
    x = torch.ones(2, 3, device=device)
    for options in ({"k": 1}, {"seed": 1}, {"seed": 1, "step": 1}):
        gpu_topk.sample(x, **options)
    on_the_device = [
        ({"x": x.int()}, "x: the dtype"),
        ({"k": x[:, 0]}, "k: must be integers"),
        ({"top_p": x[0]}, "top_p: must be one number or one for each row"),
        ({"step": x[:, 0].long()}, "step: needs seed"),
    ]
    for arguments, message in MISTAKES + on_the_device:
        with pytest.raises(gpu_topk.InvalidArgument, match=message):
            gpu_topk.sample(**{"x": x, **arguments})
    with pytest.raises(TypeError, match="top_k"):
        gpu_topk.sample(x, top_k=None)


def test_log_probabilities_of_the_best(client, device):
    x = torch.tensor(LOGITS, device=device)
    for flag in (True, False):
        ours, theirs = (each.topk(x, 20, logsumexp=flag) for each in (gpu_topk, client))
        assert torch.equal(ours.indices, theirs.indices) and torch.equal(ours.counts, theirs.counts)
        assert torch.equal(ours.logsumexp, theirs.logsumexp) if flag else ours.logsumexp is None


def test_a_step_is_never_remembered(client, device):
    x = torch.zeros(2, 5000, device=device)
    for step in range(3):
        assert_same(gpu_topk.sample(x, seed=4, step=step), client.sample(x, seed=4, step=step))


def test_without_a_seed_it_follows_torchs_generator(device):
    def draw(seed):
        torch.manual_seed(seed)
        return gpu_topk.sample(torch.zeros(20, 1000, device=device)).indices.tolist()

    assert draw(1) == draw(1) != draw(2) and len(set(draw(1))) > 10


def test_opcheck(device):
    x, seeds = torch.tensor(LOGITS[:, :70], device=device), torch.arange(3, device=device)
    for options in ({"seed": -1, "k": 5, "logsumexp": True}, {"seeds": seeds, "top_ps": seeds / 3}):
        assert set(torch.library.opcheck(torch.ops.gpu_topk.sample.default, (x,), options).values()) == {
            "SUCCESS"
        }
    with pytest.raises(gpu_topk.InvalidArgument, match="seed: must have one entry for each row"):
        torch.ops.gpu_topk.sample(x, seeds=seeds[:2])


def test_one_graph_serves_every_shape_and_step(device):
    graphs = []

    def backend(graph, inputs):
        graphs.append(graph)
        return torch._dynamo.lookup_backend("inductor" if device == "cuda" else "aot_eager")(graph, inputs)

    def draw(x, options, step):
        fresh = gpu_topk.sample(x * 0).indices
        return (
            fresh,
            gpu_topk.sample(x, logsumexp=True, **options),
            gpu_topk.sample(x, seed=2**63, step=step, k=9),
        )

    compiled = torch.compile(draw, fullgraph=True, dynamic=True, backend=backend)
    for rows, n, step in [(5, 400, 7), (9, 777, 8), (6, 1010, 11)]:
        arguments = (
            torch.tensor(LOGITS[0, : rows * n], device=device).view(rows, n).clone(),
            columns(device, rows, n),
            step,
        )
        fresh, *results = compiled(*arguments)
        for ours, theirs in zip(results, draw(*arguments)[1:], strict=True):
            assert_same(ours, theirs)
        assert len(graphs) == 1 and not torch.equal(fresh, compiled(*arguments)[0])


def test_a_float_that_changes_is_not_baked_in():
    def draw(x, top_p):
        return gpu_topk.sample(x, top_p=top_p, seed=0).counts

    compiled = torch.compile(draw, fullgraph=True, backend="aot_eager")
    assert [compiled(torch.zeros(8), top_p).item() for top_p in (0.25, 0.5, 0.75, 1)] == [2, 4, 6, 8]


def test_export_and_vmap(device):
    class Head(torch.nn.Module):
        def forward(self, x, seeds):
            return gpu_topk.sample(x, top_p=0.9, seed=seeds)

    arguments, file = (torch.tensor(LOGITS, device=device), torch.arange(3, device=device)), io.BytesIO()
    torch.export.save(torch.export.export(Head(), arguments), file)
    assert_same(torch.export.load(io.BytesIO(file.getvalue())).module()(*arguments), Head()(*arguments))
    assert_same(torch.vmap(Head())(*arguments), Head()(*arguments))


def test_a_cuda_graph_reads_its_settings_at_each_replay(client, cuda):
    x, options = torch.tensor(LOGITS, device=cuda), columns(cuda, *LOGITS.shape)
    flat, topk_options = (
        x * 0,
        {"mask": options["mask"], "mask_rows": options["mask_rows"], "logsumexp": True},
    )

    def step():
        return gpu_topk.sample(x, **options), gpu_topk.sample(flat), gpu_topk.topk(x, 5, **topk_options)

    step()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        drawn, fresh, best = step()
    seen = set()
    for _ in range(3):
        options["step"] += 1
        options["temperature"] += 0.5
        options["mask_rows"].copy_(options["mask_rows"].roll(1))
        graph.replay()
        assert_same(drawn, client.sample(x, **options))
        assert torch.equal(best.logsumexp, client.topk(x, 5, **topk_options).logsumexp)
        seen.add(tuple(fresh.indices.tolist()))
    assert len(seen) == 3


def test_cupy(client, cuda):
    cupy = pytest.importorskip("cupy")
    options = {
        name: (t.float() if t.is_floating_point() else t).numpy()
        for name, t in columns("cpu", *LOGITS.shape).items()
    }
    for place in (cupy.array, lambda array: array):
        drawn = gpu_topk.sample(cupy.array(LOGITS), **{name: place(array) for name, array in options.items()})
        oracle.assert_same(arrays_of(drawn, cupy.ndarray.get), arrays_of(client.sample(LOGITS, **options)))
    assert len(set(gpu_topk.sample(cupy.zeros((20, 1000))).indices.tolist())) > 10
