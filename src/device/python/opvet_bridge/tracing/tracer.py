"""Follows the ATen ops of one call, which run on real tensors, and adds their nodes to a graph."""

import contextlib
import functools
import importlib
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from ..building.values import Builder, Untraceable, Value
from .aten import batch_norms, indexing, linalg
from .complex_ops.formulas import COMPLEX_FORMULAS
from .complex_ops.rules import COMPLEX_RULES
from .memory import Memory, address_of, in_memory
from .rules import KNOWN, RULES, Call, Rule, named
from .torch_builder import FLOAT_TYPES

# These read only the shape of a tensor that they are given.
OF_SHAPE = {f"{name}_like" for name in ("empty", "zeros", "ones", "rand", "randn", "randint")} | {
    *(f"new_{name}" for name in ("empty", "empty_strided", "zeros", "ones")),
    "zero",
}
# On known floats these round nothing, so their results are known too.
EXACT = {
    "clone",
    "cat",
    "stack",
    "tril",
    "triu",
    "index",
    "index_select",
    "gather",
    "embedding",
    *indexing.REARRANGEMENTS,
}
# These ask or tell a device something about a tensor, and leave its entries alone.
BOOKKEEPING = {"record_stream", "is_pinned", "_fused_sdp_choice", "result_type", "promote_types", "can_cast"}
# It only raises for a matrix that has no factors, so no result hangs on it.
BOOKKEEPING.add("_linalg_check_errors")
# Each gives the op, the arguments and the options that are traced in its place.
SAME_CALLS: dict[Any, Callable[..., Any]] = {
    # A compiled graph's cast.
    torch.ops.prims.convert_element_type.default: lambda x, dtype: (
        torch.ops.aten._to_copy.default,
        (x,),
        {"dtype": dtype},
    ),
    # On a device without views.
    torch.ops.aten.detach_copy.default: lambda x: (torch.ops.aten.clone.default, (x,), {}),
}
# Their schemas say that they write their last argument, which they neither change nor always give back.
WRITING_LESS = {"_fused_adagrad"}
# These reach a dispatch mode only in parts, which do not show what a kernel owes. Each gets the function and its arguments.
WHOLE_FUNCTIONS: dict[Any, Callable[..., Any]] = {torch.linalg.matrix_rank: linalg.matrix_rank}
# By these a reference reads entries that no ATen op sees.
ESCAPES = {torch.Tensor.numpy, torch.Tensor.__array__, torch.Tensor.__dlpack__, torch.Tensor.data_ptr}

COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd
FOR_ANY_DEVICE = torch._C.DispatchKey.CompositeExplicitAutograd


def tensors_in(item: Any) -> list[torch.Tensor]:
    if isinstance(item, (list, tuple)):
        return [tensor for part in item for tensor in tensors_in(part)]
    return [item] if isinstance(item, torch.Tensor) else []


def mapped(item: Any, function: Callable[[torch.Tensor], Any]) -> Any:
    if type(item) in (list, tuple):
        return type(item)([mapped(part, function) for part in item])
    if isinstance(item, dict):
        return {key: mapped(part, function) for key, part in item.items()}
    return function(item) if isinstance(item, torch.Tensor) else item


def can_round(tensor: torch.Tensor) -> bool:
    return tensor.is_floating_point() or tensor.is_complex()


def is_tracked_lazy_view(tensor: torch.Tensor) -> bool:
    return (tensor.is_conj() or tensor.is_neg()) and tensor.requires_grad and torch.is_grad_enabled()


@contextlib.contextmanager
def honouring_lazy_signs() -> Iterator[None]:
    """Below a dispatch mode, ops take a conjugate or a negated view for what its memory holds."""
    keys = torch._C.DispatchKey
    with (
        torch._C._SetExcludeDispatchKeyGuard(keys.Conjugate, False),
        torch._C._SetExcludeDispatchKeyGuard(keys.Negative, False),
    ):
        yield


def written_by(op: Any) -> list[str]:
    return [item.name for item in op._schema.arguments if item.alias_info and item.alias_info.is_write]


def is_without_entries(arguments: Any, options: dict[str, Any]) -> bool:
    """Whether an op works on the meta device, as when a reference builds a module there."""
    if options.get("device") is not None:
        return torch.device(options["device"]).type == "meta"
    return any(tensor.is_meta for tensor in tensors_in(arguments[:1]))


@functools.cache
def in_parts(op: Any) -> Callable[..., Any] | None:
    """For an op that only calls others, and cannot run twice if it has a side effect. Without autograd, as in inference
    mode, composite ops arrive whole."""
    name = op.overloadpacket.__name__
    if op.namespace == "prims" and op._schema.is_mutable:
        return op.impl_aten
    if op.namespace == "aten" and name.startswith("_foreach_"):  # this kernel calls one op for each tensor
        return functools.partial(op._op_dk, FOR_ANY_DEVICE)
    has_side_effect = torch.Tag.nondeterministic_seeded in op.tags or name in batch_norms.COMPOSITES
    if has_side_effect and torch._C._dispatch_has_kernel_for_dispatch_key(op.name(), COMPOSITE):
        return functools.partial(op._op_dk, COMPOSITE)
    return None


@functools.cache
def decomposition_of(op: Any) -> Callable[..., Any] | None:
    """PyTorch's own formula of an op in simpler ones."""
    if op.namespace == "prims":
        return op.impl_aten
    if op.has_kernel_for_dispatch_key(COMPOSITE):
        return op.decompose
    # It takes a second to import, and most references need none of it.
    return importlib.import_module("torch._decomp").decomposition_table.get(op)


class Tracer(TorchDispatchMode):
    def __init__(self, graph: Builder, follows_autograd: bool, nudge: float) -> None:
        """`nudge` is a share that is added to each rounded float that the reference takes out as a number."""
        super().__init__()
        self.graph = graph
        self.memory = Memory(graph)
        self.follows_autograd = follows_autograd
        self.nudge = nudge
        self.assumptions: list[Value] = []  # each is all true for the inputs that the trace holds for
        self.read_numbers: list[tuple[Value, torch.Tensor]] = []  # those floats, with their real entries
        self.has_drawn = False
        self.has_hidden_gradient = False  # autograd may give another gradient than the graph's
        self.in_progress: list[Any] = []
        # Below autograd, PyTorch copies a conjugate or a negated view for an op. The copy does not show its gradient.
        self.resolved_views: dict[int, torch.Tensor] = {}

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or the first op would import the compiler, which takes seconds

    def __torch_dispatch__(self, op: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        if op.is_view and op.has_kernel_for_dispatch_key(COMPOSITE):  # as `to` and `reshape` do, it may copy
            with self:
                return op.decompose(*arguments, **(options or {}))
        if op.is_view or torch.Tag.inplace_view in op.tags or op is torch.ops.aten._unsafe_view.default:
            return op(*arguments, **(options or {}))
        if op.overloadpacket.__name__ in BOOKKEEPING or is_without_entries(arguments, options or {}):
            return op(*arguments, **(options or {}))
        if parts := in_parts(op):
            with self:
                return parts(*arguments, **(options or {}))
        if op in self.in_progress:
            raise self.unknown()
        self.in_progress.append(op)
        try:
            is_write = op._schema.is_mutable and tuple(written_by(op)) != batch_norms.RUNNING_STATISTICS
            return (self.mutate if is_write else self.compute)(op, arguments, options or {})
        finally:
            self.in_progress.pop()

    def unknown(self) -> Untraceable:
        return Untraceable(f"{self.in_progress[0]} is unknown")

    def cut_off(self, tensor: torch.Tensor) -> torch.Tensor:
        """A copy without a gradient, where autograd has none for a tensor that comes from the inputs."""
        has_gradient = tensor.requires_grad or id(tensor) in self.resolved_views
        if not self.follows_autograd or has_gradient or self.memory.is_known(tensor):
            return tensor
        value = self.memory.read(tensor)
        if not value.has_gradient:
            return tensor
        copy = tensor.clone()
        self.memory.write(copy, value.apply("prim.detach"))
        return copy

    def as_autograd_sees(self, op: Any, arguments: Any, options: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        """The arguments of an op that the reference itself calls. What the op updates must not be a copy."""
        if len(self.in_progress) > 1 or not self.follows_autograd:
            return arguments, options
        updated = set(map(id, batch_norms.statistics_updated_by(op, arguments, options)))
        return mapped((arguments, options), lambda tensor: tensor if id(tensor) in updated else self.cut_off(tensor))

    def assume(self, tensor: torch.Tensor) -> None:
        if self.memory.is_known(tensor):
            return
        self.assumptions.append(self.memory.read(tensor).compare("equal", self.graph.constant(tensor)))

    def take_out(self, tensor: torch.Tensor) -> float:
        """For entries that become Python's numbers. It gives a factor for them."""
        tensor = in_memory(tensor)
        if not tensor.is_floating_point():
            self.assume(tensor)
        elif not self.memory.is_known(tensor) and self.memory.read(tensor).is_rounded:
            value = self.memory.read(tensor)
            self.read_numbers.append((value, tensor.clone()))
            if self.graph.follows_free_signs(value):
                self.assumptions.append(value.compare("less", 0).compare("equal", self.graph.constant(tensor < 0)))
            return 1 + self.nudge
        return 1

    def compute(self, op: Any, arguments: Any, options: dict[str, Any]) -> Any:
        if op in SAME_CALLS:
            op, arguments, options = SAME_CALLS[op](*arguments, **options)
        arguments, options = self.as_autograd_sees(op, arguments, options)
        updated = batch_norms.statistics_updated_by(op, arguments, options)
        for statistic in updated:
            self.memory.read(statistic)  # a constant is made of its real entries, which the op overwrites
        result = op(*arguments, **options)
        self.has_drawn |= torch.Tag.nondeterministic_seeded in op.tags
        name = op.overloadpacket.__name__
        given, results = tensors_in([*arguments, *options.values()]), tensors_in(result)
        if name == "clone" and is_tracked_lazy_view(given[0]):
            self.resolved_views[id(result)] = result
        if name == "_local_scalar_dense":
            factor = self.take_out(arguments[0])
            return result if factor == 1 else result * factor
        if "empty" in name:
            return result.zero_()  # so that no trace depends on what memory held
        if name in OF_SHAPE or (results and set(map(address_of, results)) <= set(map(address_of, given))):
            return result
        are_known = all(map(self.memory.is_known, given))
        is_exact = name in EXACT or (name in ("_to_copy", "_pin_memory") and result.dtype == given[0].dtype)
        if are_known and (is_exact or not any(map(can_round, results))):
            return result
        is_complex = any(map(torch.is_complex, given + results))
        rule = (COMPLEX_RULES if is_complex else RULES).get(name) if op.namespace == "aten" else None
        if (rule and self.by_rule(rule, op, arguments, options, results + updated)) or not given:
            return result
        if torch.Tag.nondeterministic_seeded in op.tags:
            if are_known:
                return result
            raise Untraceable(f"{op} draws random numbers that depend on the inputs")
        if is_complex:
            self.by_complex_formula(op, arguments, options, results)
        elif not any(tensor.is_floating_point() for tensor in given + results):
            for tensor in given:
                self.assume(tensor)
        elif name == "nonzero":
            with self:
                mask = arguments[0] != 0
            self.assume(mask)
        else:
            self.by_decomposition(decomposition_of(op), op, arguments, options, results)
        return result

    def by_rule(
        self, rule: Rule, op: Any, arguments: Any, options: dict[str, Any], results: list[torch.Tensor]
    ) -> bool:
        call = Call(self.graph, op, arguments, options, results, self.assume)
        values = rule(call, *mapped(arguments, self.memory.read), **mapped(options, self.memory.read))
        if values is NotImplemented or values is KNOWN:
            return values is KNOWN
        for result, value in itertools.zip_longest(results, values if isinstance(values, tuple) else (values,)):
            if value is None:
                self.memory.forget(result, f"a further result of {op} is unknown")
            elif value is not KNOWN:
                self.store(result, value)
        return True

    def by_decomposition(
        self,
        decomposition: Callable[..., Any] | None,
        op: Any,
        arguments: Any,
        options: dict[str, Any],
        results: list[torch.Tensor],
    ) -> None:
        with self:
            parts = decomposition(*arguments, **options) if decomposition else NotImplemented
        if parts is NotImplemented or not results:
            raise self.unknown()
        for result, part in zip(results, tensors_in(parts), strict=True):
            if part.numel() == result.numel():
                self.store(result, self.read_as(result, part))
            else:
                self.memory.forget(result, f"a further result of {op} is unknown")

    def by_complex_formula(self, op: Any, arguments: Any, options: dict[str, Any], results: list[torch.Tensor]) -> None:
        formula = COMPLEX_FORMULAS.get(op.overloadpacket.__name__) if op.namespace == "aten" else None
        # The formula may call the same op on reals, and PyTorch's own may come back to it.
        step = f"{op} of complex numbers"
        if step in self.in_progress:
            raise self.unknown()
        self.in_progress[-1] = step
        with honouring_lazy_signs():
            decomposition = functools.partial(formula, op) if formula else decomposition_of(op)
            self.by_decomposition(decomposition, op, arguments, options, results)

    def read_as(self, target: torch.Tensor, source: torch.Tensor) -> Value:
        """As pairs if the target is complex, and else not."""
        if target.is_complex() != source.is_complex():
            with self, honouring_lazy_signs():
                source = source.to(target.dtype)
        return self.memory.read(source)

    def store(self, tensor: torch.Tensor, value: Value) -> None:
        # Autograd passes a gradient through a minifloat, which here is a code without one.
        self.has_hidden_gradient |= (
            value.has_gradient and tensor.is_floating_point() and tensor.dtype not in FLOAT_TYPES
        )
        self.memory.write(tensor, value)

    def mutate(self, op: Any, arguments: Any, options: dict[str, Any]) -> Any:
        """An op in place, or with `out`, is the op that gives new tensors, and then a copy."""
        written = written_by(op)
        name = op.overloadpacket.__name__
        is_in_place = written[0] == op._schema.arguments[0].name and name.endswith("_")
        if op.namespace != "aten" or not (is_in_place or set(written) <= set(options)):
            raise self.unknown()
        targets = tensors_in([named(op, arguments, options)[key] for key in written])
        if torch.Tag.nondeterministic_seeded in op.tags:
            if not all(map(self.memory.is_known, tensors_in([arguments[1:], *options.values()]))):
                raise Untraceable(f"{op} draws random numbers that depend on the inputs")
            self.has_drawn = True
            parts = [op(arguments[0].clone(), *arguments[1:], **options) if is_in_place else op(*arguments, **options)]
        else:
            if is_in_place:
                name = "__" + name[3:] if name.startswith("__i") else name[:-1]
            arguments, options = self.as_autograd_sees(
                op, arguments, {key: options[key] for key in options if key not in written}
            )
            parts = self.without_writing(name, arguments, options)
        for target, part in zip(targets, tensors_in(parts), strict=name not in WRITING_LESS):
            self.copy(target if is_in_place else target.resize_(part.shape), part)
        if not op._schema.returns:
            return None
        return targets[0] if len(targets) == 1 else tuple(targets)

    def without_writing(self, name: str, arguments: Any, options: dict[str, Any]) -> Any:
        if not hasattr(torch.ops.aten, name):
            raise self.unknown()
        with self:
            return getattr(torch.ops.aten, name)(*arguments, **options)

    def copy(self, target: torch.Tensor, source: torch.Tensor) -> None:
        # Under no_grad, autograd keeps the history that the target had.
        self.has_hidden_gradient |= target.requires_grad and not torch.is_grad_enabled()
        is_exact = target.dtype == source.dtype or not can_round(target)
        if is_exact and self.memory.is_known(target) and self.memory.is_known(source):
            self.memory.forget(target)
        else:
            self.store(target, self.read_as(target, source))
        with honouring_lazy_signs():
            target.copy_(source)


class EscapeWatch(TorchFunctionMode):
    """Sees what no ATen op shows: the calls by which entries leave PyTorch, and those that autograd would refuse."""

    def __init__(self, tracer: Tracer) -> None:
        super().__init__()
        self.tracer = tracer

    def __torch_function__(self, function: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        if function is torch.Tensor.tolist or function in ESCAPES:
            tensor = arguments[0]
            with torch.utils._python_dispatch._disable_current_modes():
                if function in ESCAPES and can_round(tensor) and not self.tracer.memory.is_known(tensor):
                    raise Untraceable(f"it computes outside PyTorch, by Tensor.{function.__name__}")
                if (factor := self.tracer.take_out(tensor)) != 1:
                    return (tensor.cpu().to(torch.promote_types(tensor.dtype, torch.float64)) * factor).tolist()
        if function in WHOLE_FUNCTIONS:
            return WHOLE_FUNCTIONS[function](function, *arguments, **(options or {}))
        if self.tracer.follows_autograd:
            arguments, options = batch_norms.with_detached_statistics(function, arguments, options or {})
        return function(*arguments, **(options or {}))
