import contextlib
import functools
import os
from collections.abc import Callable
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from ..failure import Failure, Fault
from ..graph import Graph, NodeKind
from ..guards import GuardedBuffer
from ..tensors import TensorType, name_of
from .base import PYTHON, Autograd

# Each new shape compiles code that stays mapped, and Linux allows a process 65,530 mappings.
GRAPHS_BETWEEN_CLEARINGS = 500
# These ops, or their derivatives, multiply matrices at JAX's default precision, which on a GPU is TF32.
OPS_WITH_DEFAULT_PRODUCTS = ("matmul", "conv2d", "attention", "qr")


@functools.cache
def small_step_on(device: Any) -> Callable[[], jax.Array]:
    """It is compiled ahead, so it runs at once also inside a transformation, and far quicker than an eager op."""
    one = jax.device_put(np.float32(1), device)
    return functools.partial(jax.jit(jax.lax.add).lower(one, one).compile(), one, one)


class Tensors(Autograd):
    tracer = ".jaxpr.trace"
    work_of_call = 5_000_000
    lacks = (
        "is not implemented",
        "not implemented for",
        "Reverse-mode differentiation does not work",
        "do not support JVP",
        "can't apply forward-mode autodiff",
        "Linearization failed",
        "was called on traced array",
    )
    lacks_dtype = ("Unsupported dtype",)
    lacks_memory = ("RESOURCE_EXHAUSTED",)
    has_uninitialised_arrays = False

    # Those seen, and their compiled forms. Like JAX's own caches, they belong to the process.
    graphs: ClassVar[dict[Graph, Callable[..., Any] | None]] = {}

    def __init__(self, device: str, is_guest: bool) -> None:
        self.is_on_gpu = device != "cpu"
        if not self.is_on_gpu and not is_guest:
            jax.config.update("jax_platforms", "cpu")
        try:
            self.device = jax.devices(device)[0]
        except RuntimeError as error:
            raise Failure(Fault.UNSUPPORTED, f"JAX {jax.__version__} sees no GPU: {error}") from None
        if not is_guest:
            jax.config.update("jax_default_device", self.device)
        self.small_step = small_step_on(self.device)
        self.pullbacks: dict[Any, Callable[..., Any]] = {}  # that of the latest `primals`, by its `replay`
        self.finish()  # a GPU that runs no kernel is not available
        self.always_wide = jax.config.jax_enable_x64
        self.description = f"JAX {jax.__version__}, {PYTHON}"
        if self.is_on_gpu:
            self.description += f", on {self.device.device_kind}"
            capability = str(getattr(self.device, "compute_capability", self.device.device_kind))  # "9.0" or "gfx942"
            self.architecture = f"sm_{capability.replace('.', '')}" if capability[0].isdigit() else capability

    def reduced_precision(self) -> dict[str, dict[str, Any]]:
        is_highest = jax.config.jax_default_matmul_precision in ("highest", "float32", "F32_F32_F32")
        if not self.is_on_gpu or is_highest or os.environ.get("NVIDIA_TF32_OVERRIDE") == "0":
            return {}
        return {op: {"compute": {"float32": "tf32"}} for op in OPS_WITH_DEFAULT_PRODUCTS}

    def full_precision(self) -> contextlib.AbstractContextManager[Any]:
        return jax.default_matmul_precision("highest") if self.is_on_gpu else contextlib.nullcontext()

    def begin(self, graph: Graph) -> None:
        if graph not in self.graphs and len(self.graphs) >= GRAPHS_BETWEEN_CLEARINGS:
            self.graphs.clear()
            jax.clear_caches()
        self.graphs.setdefault(graph)
        # 64-bit mode changes the default dtype of jnp.zeros and its like, so only a case that needs it gets it.
        # An index of the catalogue fits 32 bits.
        is_own = any(node.kind == NodeKind.OP and not node.in_catalogue for node in graph.nodes)
        wide = ("float64", "int64") if is_own else ("float64",)
        needed = self.always_wide or any(kind and kind.dtype in wide for kind in graph.types)
        if needed != jax.config.jax_enable_x64:
            jax.config.update("jax_enable_x64", needed)

    def wrap(self, buffer: GuardedBuffer) -> jax.Array:
        place, like = self.device, buffer.like
        if like is not None:
            place = like.sharding if like.shape == buffer.shape else min(like.devices(), key=lambda one: one.id)
        return jax.device_put(buffer.view.copy(), place)  # JAX has neither layouts nor writes

    def owns(self, value: Any) -> bool:
        return isinstance(value, jax.Array)

    def type_of(self, tensor: jax.Array) -> TensorType:
        return TensorType(name_of(tensor.dtype), tensor.shape)

    def finish(self) -> None:
        self.small_step().block_until_ready()

    def compiled(self, graph: Graph, compute: Callable[..., Any]) -> Callable[..., Any]:
        # Run eagerly, each of its hundreds of steps would be compiled on its own.
        function = self.graphs[graph] = self.graphs[graph] or jax.jit(compute)
        return function

    def detach(self, tensor: jax.Array) -> jax.Array:
        return jax.lax.stop_gradient(tensor)

    def copy(self, tensor: jax.Array) -> jax.Array:
        return tensor

    def convert(self, tensor: jax.Array, kind: TensorType) -> jax.Array:
        return tensor.astype(getattr(jnp, kind.dtype)).reshape(kind.shape)

    def primals(self, wrt: list[Any], replay: Callable[..., list[Any]]) -> list[Any]:
        results, pullback = jax.vjp(replay, *wrt)
        self.pullbacks = {replay: pullback}
        return list(results)

    def gradients(
        self, values: list[Any], cotangents: list[Any], wrt: list[Any], replay: Callable[..., list[Any]], again: bool
    ) -> list[Any]:
        pullback = self.pullbacks.pop(replay, None) or jax.vjp(replay, *wrt)[1]
        return list(pullback(cotangents))

    def tangents(self, point: Any, tangent: Any, replay: Callable[[Any], list[Any]], needs_own_rule: bool) -> list[Any]:
        if needs_own_rule:
            raise NotImplementedError("JAX derives the gradient from the same rules")
        return list(jax.jvp(replay, (point,), (tangent,))[1])
