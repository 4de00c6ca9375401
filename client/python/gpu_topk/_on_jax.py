"""Selects from JAX arrays that are on a GPU or being traced.

JAX lends its stream and its memory only to a callback inside a compiled function, so each call compiles one.
"""

import functools
import importlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from . import _dlpack, _dtypes, _job, _kernels, _result
from ._errors import InvalidArgument
from ._job import Job, TopKJob
from ._kinds import Kind
from ._result import IN_PROCESS, TopK
from ._rows import Operand
from ._selection import Selection
from ._settings import Settings
from ._views import LibraryView

jax: Any = importlib.import_module("jax")
jnp: Any = importlib.import_module("jax.numpy")

jax.tree_util.register_pytree_node(
    TopK, _result.flatten, lambda text, arrays: _result.unflatten(arrays, text)
)


class _Jax(Kind):
    library = jnp

    def keeps(self, array: Any) -> bool:
        return isinstance(array, jax.Array)

    def keeps_column(self, array: Any) -> bool:
        return self.keeps(array) and takes(array, None)

    def pack(self, allowed: LibraryView) -> LibraryView:
        widths = [(0, 0)] * (len(allowed.shape) - 1) + [(0, -allowed.shape[-1] % 32)]
        return LibraryView(jnp, jnp.packbits(jnp.pad(allowed.array, widths), -1, "little"), "uint8")


def takes(x: Any, backend: str | None) -> bool:
    """Other arrays go by the host."""
    if isinstance(x, jax.core.Tracer):
        return backend in (None, "auto") or backend == ("cpu" if _ordinal(x) is None else "gpu")
    return backend != "cpu" and isinstance(x, jax.Array) and len(x.devices()) == 1 and _ordinal(x) is not None


def topk(x: Any, k: Any, axis: int | None, largest: bool, sorted: bool, options: Mapping[str, Any]) -> TopK:
    selection = Selection(x, k, axis, largest, sorted, options, _Jax())
    assert isinstance(selection.data, LibraryView)
    if selection.out is not None:
        raise InvalidArgument("out: JAX's arrays cannot be written to")
    settings = selection.settings
    if settings.packed:
        raise InvalidArgument(
            "packed: JAX must know a result's size beforehand; outside jit, pass backend='cpu'"
        )
    settings = settings._replace(
        index_dtype=_narrowed(settings.index_dtype),
        value_dtype=settings.value_dtype and _narrowed(settings.value_dtype),
    )
    operands = {name: _operand(name, operand) for name, operand in selection.operands.items()}
    sizes = min(selection.k, selection.n), selection.n, selection.axis
    results = _select(selection.data.array, operands, settings, *sizes, _ordinal(x))
    if "nan_row" in results:
        _job.raise_nan(results["nan_row"])
    values, indices, ids, counts = map(results.get, ("values", "indices", "winner_ids", "counts"))
    backend = "cpu" if _ordinal(x) is None else "gpu"
    return _result.assemble(values, indices, ids, counts, backend, IN_PROCESS, results.get("logsumexp"))


def _ordinal(x: Any) -> int | None:
    """Of the CUDA device on which x lies, or on which the function being traced will run by default."""
    if isinstance(x, jax.core.Tracer):
        default = jax.config.jax_default_device
        device = default if isinstance(default, jax.Device) else jax.local_devices(backend=default)[0]
    else:
        (device,) = x.devices()
    return int(device.local_hardware_id) if "cuda" in device.client.platform_version.lower() else None


def _narrowed(dtype: str) -> str:
    """Without jax_enable_x64, JAX has no type of 64 bits."""
    return _dtypes.name_of(jax.dtypes.canonicalize_dtype(_dtypes.numpy_dtype(dtype)), "dtype")


def _operand(name: str, operand: Operand) -> Any:
    """Ids are pairs of int32, whatever types JAX has."""
    array: Any = operand.array
    if name == "mask":
        return array
    if name != "ids":
        widest = np.iinfo(_narrowed("int64"))
        return array if isinstance(operand, LibraryView) else array.clip(max=widest.max).astype(widest.dtype)
    if not isinstance(operand, LibraryView):
        return np.array(array[..., None], "<i8", order="C").view("<i4")
    high = array >> 32 if array.itemsize == 8 else -(array < 0).astype("int32")
    return jnp.stack([array.astype("int32"), high.astype("int32")], -1)


@functools.partial(jax.jit, static_argnums=(2, 3, 4, 5, 6))
def _select(
    data: Any,
    operands: dict[str, Any],
    settings: Settings,
    k: int,
    longest: int,
    axis: int,
    ordinal: int | None,
) -> dict[str, Any]:
    for name in operands.keys() & TopKJob.columns:
        operands[name] = operands[name].astype(_narrowed("int64"))
    job = TopKJob(settings, _dtypes.name_of(data.dtype, "x"), data.shape, k, longest, operands)
    arrays = {"data": data, **operands}
    wanted = {
        name: jax.ShapeDtypeStruct(*((shape, dtype) if name != "winner_ids" else ((*shape, 2), "int32")))
        for name, (shape, dtype) in job.results.items()
    }
    if ordinal is not None:
        wanted["scratch"] = jax.ShapeDtypeStruct((max(job.scratch_size(ordinal), 1),), "uint8")
    wrap = importlib.import_module("jax.experimental.buffer_callback").buffer_callback
    results = wrap(functools.partial(_launch, job), wanted, vmap_method="sequential")(arrays)

    results.pop("scratch", None)
    results.setdefault("counts", jnp.full(job.leading, job.width, settings.index_dtype))
    if "winner_ids" in results:
        pairs, is_narrow = results["winner_ids"], _narrowed("int64") == "int32"
        results["winner_ids"] = pairs[..., 0] if is_narrow else jax.lax.bitcast_convert_type(pairs, "int64")
    for name in results.keys() - {"counts", "logsumexp", "nan_row"}:
        results[name] = jnp.moveaxis(results[name], -1, axis)
    return dict(results)


def _launch(job: Job, context: Any, results: dict[str, Any], arrays: dict[str, Any]) -> None:
    addresses = {name: _dlpack.address_of(buffer) for name, buffer in {**arrays, **results}.items()}
    scratch = addresses.pop("scratch", None)
    if (ordinal := _dlpack.gpu_of(results["indices"])) is None:
        _kernels.run_on_cpu("topk", job.fields(addresses), 0)
    elif scratch is None:
        raise InvalidArgument("x: was traced for the CPU and lies on a GPU; set jax.default_device")
    else:
        _kernels.run_on_gpu(
            "topk", job.fields(addresses), ordinal, context.stream, scratch, results["scratch"].shape[0]
        )
