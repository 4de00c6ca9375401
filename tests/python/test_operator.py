"""`gpu_topk.topk` under PyTorch's compiler, exporter and transforms, and in place of `torch.topk`."""

import io
import subprocess
import sys

import pytest

import gpu_topk

torch = pytest.importorskip("torch")
pytest.importorskip("gpu_topk.torch")
pytestmark = pytest.mark.kernels


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()


def distinct(device, *shape, **settings):
    order = torch.randperm(torch.Size(shape).numel(), generator=torch.Generator().manual_seed(0))
    return (order.reshape(shape) / 8).to(device, **settings)


def same(ours, theirs):
    return all(a.dtype == b.dtype and torch.equal(a, b) for a, b in zip(ours, theirs, strict=True))


def test_opcheck(device):
    def integers(*numbers):
        return torch.tensor(numbers, device=device)

    x = distinct(device, 3, 40).requires_grad_()
    for data, k, options in [
        (x, 4, {}),
        (x.detach().T, 9, {"smallest": True, "index_dtype": "int32"}),
        (x, 4, {"ks": integers(1, 4, 0), "lengths": integers(2, 40, 7).int(), "threshold": 1.5}),
        (x, 2, {"mask_bits": integers(5, 1).int(), "ids": torch.arange(40, device=device), "nan": "raise"}),
        (x.detach().flatten().requires_grad_(), 3, {"offsets": integers(0, 2, 120), "longest": 118}),
        (x.detach().bfloat16(), 3, {"value_dtype": "int8", "value_scale": 2.0}),
        (x.detach().int(), 3, {"indices_only": True}),
        (
            x.detach(),
            2,
            {"mask_bits": integers(5, 1).int(), "mask_rows": integers(0, -1, 0), "logsumexp": True},
        ),
    ]:
        assert set(torch.library.opcheck(torch.ops.gpu_topk.topk.default, (data, k), options).values()) == {
            "SUCCESS"
        }


def test_the_operator_checks_what_the_kernels_cannot(device):
    x, few = torch.ones(3, 40, device=device), torch.ones(2, dtype=torch.int64, device=device)
    for name, tensor in [
        ("ks", few),
        ("ids", few),
        ("mask_bits", few),
        ("offsets", few),
        ("starts", x[:, 0]),
    ]:
        with pytest.raises(gpu_topk.InvalidArgument):
            torch.ops.gpu_topk.topk(x, 1, **{name: tensor})


def test_gradients_of_every_mode_and_order(device):
    x = distinct(device, 3, 5, dtype=torch.float64).requires_grad_()
    for select in (
        lambda x: gpu_topk.topk(x, 2, 0),
        lambda x: gpu_topk.topk(x, [1, 3, 0], largest=False),
        lambda x: gpu_topk.topk(x.flatten(), 3, offsets=[0, 2, 15, 15]),
    ):
        assert torch.autograd.gradcheck(lambda x, select=select: select(x).values, x, check_forward_ad=True)
        assert torch.autograd.gradgradcheck(lambda x, select=select: select(x).values ** 2, x)


def test_transforms_compose(device):
    x = distinct(device, 4, 3, 5)
    for transform in (
        lambda f: torch.vmap(torch.func.grad(f)),
        lambda f: torch.func.grad(lambda x: torch.vmap(f, 1)(x).sum()),
        torch.func.jacfwd,
        torch.func.hessian,
        torch.func.functionalize,
    ):
        ours, theirs = (
            transform(lambda x, m=m: (m.topk(x, 2).values ** 2).sum())(x) for m in (gpu_topk, torch)
        )
        assert torch.equal(ours, theirs)


@pytest.mark.parametrize("batched", ["x", "k", "mask", "ids", "x k mask ids"])
def test_vmap_is_a_loop(device, batched):
    scores = distinct(device, 3, 2, 40)
    batches = {
        "x": scores,
        "k": scores[:, :, 0].long() % 5,
        "mask": scores[:, 0] > 9,
        "ids": scores.long() - 1,
    }

    def select(x, k, mask, ids):
        return gpu_topk.topk(x, k, mask=mask, ids=ids, max_k=4)

    def arguments(i):
        return [batch[i if name in batched.split() else 0] for name, batch in batches.items()]

    result = torch.vmap(select, tuple(0 if name in batched.split() else None for name in batches))(
        *arguments(...)
    )
    for i in range(3):
        one = select(*arguments(i))
        assert same([part[i] for part in (*result, result.ids, result.counts)], (*one, one.ids, one.counts))


def test_vmap_over_packed_rows(device):
    x = distinct(device, 3, 10)
    values, _ = torch.vmap(lambda row: gpu_topk.topk(row, 2, offsets=[0, 5, 10]))(x)
    assert torch.equal(values, x.reshape(3, 2, 5).topk(2).values)


def test_one_graph_serves_every_shape(device):
    graphs = []

    def backend(graph, inputs):
        graphs.append(graph)
        return torch._dynamo.lookup_backend("aot_eager")(graph, inputs)

    def select(x, k, ks):
        narrow = gpu_topk.topk(x, ks, max_k=k, mask=x > 1, lengths=x.shape[1] - 1, index_dtype=torch.int32)
        return gpu_topk.topk(x, k, dim=0, tie_break="prefer_larger_index"), narrow.values, narrow.counts

    compiled = torch.compile(select, fullgraph=True, dynamic=True, backend=backend)
    for rows, n, k in [(5, 40, 3), (9, 77, 4), (6, 101, 2)]:
        arguments = distinct(device, rows, n), k, torch.arange(rows, device=device)
        (ours, *our_rest), (theirs, *their_rest) = compiled(*arguments), select(*arguments)
        assert same((*ours, ours.counts, *our_rest), (*theirs, theirs.counts, *their_rest))
    assert len(graphs) == 1


def test_a_packed_result_in_compiled_code(device):
    def select(x):
        result = gpu_topk.topk(x, 9, threshold=13, packed=True, logsumexp=True)
        return result.values * 2, result.counts, result.logsumexp

    compiled = torch.compile(select, fullgraph=True, backend="aot_eager")
    for x in (distinct(device, 3, 40), distinct(device, 3, 40) - 1):
        assert same(compiled(x), select(x))


def test_values_have_no_derivative_beside_a_logsumexp_that_has_none(either):
    x = torch.ones(3, requires_grad=True)
    assert not any(either.topk(x, 1, **{name: True}).values.requires_grad for name in ("logsumexp", "packed"))


def test_vmap_with_chosen_masks(device):
    x, masks = distinct(device, 3, 2, 9), distinct(device, 2, 9) > 1

    def select(rows, choices):
        return gpu_topk.topk(rows, 2, mask=masks, mask_rows=choices, logsumexp=True)

    choices = torch.tensor([[0, 1], [-1, 0], [1, 1]], device=device)
    ours, theirs = torch.vmap(select)(x, choices), select(x, choices)
    assert same((*ours, ours.logsumexp), (*theirs, theirs.logsumexp))


def test_out_and_numpy_arrays_in_compiled_code():
    def select(x, out):
        gpu_topk.topk(x, 2, out=(out, None))
        return out + 1

    x = distinct("cpu", 3, 9)
    ours = torch.compile(select, fullgraph=True, backend="aot_eager")(x, torch.empty(3, 2))
    assert torch.equal(ours, x.topk(2).values + 1)
    on_array = torch.compile(lambda x: gpu_topk.topk(x.numpy() * 2, 2).indices, backend="eager")
    assert on_array(x).tolist() == x.topk(2).indices.tolist()


def test_a_k_that_the_compiler_cannot_read_asks_for_max_k():
    with pytest.raises(Exception, match="pass max_k"):
        torch.compile(gpu_topk.topk, fullgraph=True, backend="eager")(torch.ones(2, 3), torch.tensor([1, 2]))


@pytest.mark.parametrize("first", ["eager", "compiled"])
def test_the_compiler_is_loaded_only_when_needed(first):
    script = """
import sys, torch, gpu_topk
if sys.argv[1] == "eager":
    gpu_topk.topk(torch.ones(3), 1, 0, threshold=0)
    assert "torch._dynamo" not in sys.modules
print(torch.compile(lambda x: gpu_topk.topk(x, 1)[1], fullgraph=True, backend="eager")(torch.arange(3.0)))
"""
    assert subprocess.check_output([sys.executable, "-c", script, first]) == b"tensor([2])\n"


class Router(torch.nn.Module):
    """Of a mixture of experts."""

    def __init__(self, topk):
        super().__init__()
        torch.manual_seed(0)
        self.gate, self.topk = torch.nn.Linear(16, 8), topk

    def forward(self, tokens):
        weights, experts = self.topk(self.gate(tokens).softmax(-1), 2, dim=-1)
        return weights / weights.sum(-1, keepdim=True), experts


def outputs_and_gradients(router, tokens):
    tokens = tokens.clone().requires_grad_()
    weights, experts = router(tokens)
    return weights, experts, *torch.autograd.grad((weights * experts).sum(), [tokens, *router.parameters()])


def test_a_compiled_router_gives_torchs_outputs_and_gradients(device):
    backend = "inductor" if device == "cuda" else "aot_eager"  # Inductor's C++ takes a minute to compile
    ours = torch.compile(Router(gpu_topk.topk).to(device), fullgraph=True, dynamic=True, backend=backend)
    theirs = Router(torch.topk).to(device)
    for count in (33, 100):
        tokens = torch.randn(count, 16, device=device)
        torch.testing.assert_close(outputs_and_gradients(ours, tokens), outputs_and_gradients(theirs, tokens))


@pytest.mark.parametrize("strict", [False, True])
def test_an_exported_program_is_saved_and_loaded(device, strict):
    router, tokens, file = Router(gpu_topk.topk).to(device), torch.randn(9, 16, device=device), io.BytesIO()
    program = torch.export.export(
        router, (tokens[:5],), dynamic_shapes=[{0: torch.export.Dim("n")}], strict=strict
    )
    assert "gpu_topk.topk" in str(program.run_decompositions().graph)
    torch.export.save(program, file)
    loaded = torch.export.load(io.BytesIO(file.getvalue())).module()
    assert same(outputs_and_gradients(loaded, tokens)[:3], outputs_and_gradients(router, tokens)[:3])


@pytest.mark.filterwarnings("ignore")
def test_tracers_see_the_call():
    from torch.fx.experimental.proxy_tensor import make_fx

    def best(x):
        return gpu_topk.topk(x, 1).indices

    tracers = [make_fx(best), make_fx(best, pre_dispatch=True)]
    if hasattr(torch.jit, "trace"):
        tracers.append(lambda x: torch.jit.trace(best, x))
    for trace in tracers:
        assert trace(torch.tensor([1.0, 2]))(torch.tensor([2.0, 1])).tolist() == [0]


def test_a_meta_tensor_gives_shapes():
    assert gpu_topk.topk(torch.empty(3, 9, device="meta"), 2, 0).values.shape == (2, 9)


def test_vmap_along_another_axis_and_over_nothing():
    x = torch.randperm(60).reshape(3, 4, 5).float()
    mask = x[0] > 10

    def best(rows):
        return gpu_topk.topk(rows, 2, 0, mask=mask).indices

    assert torch.equal(torch.vmap(best)(x), torch.stack([best(rows) for rows in x]))
    assert torch.vmap(lambda rows: gpu_topk.topk(rows, 2, mask=mask[0]).indices)(x[:0]).shape == (0, 4, 2)


def test_max_k_is_the_width_for_a_k_with_no_axis():
    def best(k):
        return gpu_topk.topk(torch.arange(5.0), k, max_k=3).indices

    ks, expected = torch.tensor([1, 4]), [[4, -1, -1], [4, 3, 2]]
    assert [best(k).tolist() for k in ks] == torch.vmap(best)(ks).tolist() == expected
