"""Follows the ops that PyTorch dispatches."""

import re
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import torch
from opvet_bridge.tracing.aten.batch_norms import statistics_updated_by
from opvet_bridge.tracing.rules import named
from opvet_bridge.tracing.tracer import (
    BOOKKEEPING,
    COMPOSITE,
    decomposition_of,
    is_without_entries,
    tensors_in,
    written_by,
)
from torch.utils._python_dispatch import TorchDispatchMode

from .call import Call
from .members import members_of

if TYPE_CHECKING:
    from .watcher import Watcher

# These give no entries that a formula could have, and are not marked as views.
WITHOUT_RESULT = re.compile(
    r"(new_)?empty(_\w+)?|_?(functional_)?assert_\w+|sym_\w+|is_\w+"
    r"|_unsafe_view|_local_scalar_dense|_has_same_storage_numel|_efficientzerotensor"
)


def computes(op: Any, args: Any, kwargs: dict[str, Any]) -> bool:
    name = op.overloadpacket.__name__
    if op.namespace == "aten" and (name in BOOKKEEPING or WITHOUT_RESULT.fullmatch(name)):
        return False
    is_view = op.is_view or torch.Tag.inplace_view in op.tags
    return not (is_view or op.namespace in ("profiler", "prim") or is_without_entries(args, kwargs))


def is_made_of_ops(op: Any, tensors: list[torch.Tensor]) -> bool:
    """Without autograd, as in inference mode, a composite op arrives whole."""
    if not op.has_kernel_for_dispatch_key(COMPOSITE) or any(one.is_nested for one in tensors):
        return False
    keys = [COMPOSITE.name, *{torch._C._dispatch_key_for_device(one.device.type) for one in tensors}]
    has_kernel = [torch._C._dispatch_has_kernel_for_dispatch_key(op.name(), key) for key in keys]
    return has_kernel[0] and not any(has_kernel[1:])


def refusal_of(op: Any, args: Any, kwargs: dict[str, Any]) -> str | None:
    """Why an op must not run once more for a trace."""
    if torch.Tag.nondeterministic_seeded in op.tags and named(op, args, kwargs).get("dropout_p") != 0:
        return "it draws random numbers"
    if op.namespace != "aten" and decomposition_of(op) is None:
        return "it has no formula; give it one in `references`"
    return None


def written_places(op: Any, args: Any, kwargs: dict[str, Any]) -> list[int]:
    statistics = set(map(id, statistics_updated_by(op, args, kwargs)))
    if not (statistics or op._schema.is_mutable):
        return []
    given = [*zip((item.name for item in op._schema.arguments), args), *kwargs.items()]
    tensors, written = [(name, one) for name, item in given for one in tensors_in(item)], written_by(op)
    return [place for place, (name, one) in enumerate(tensors) if name in written or id(one) in statistics]


class OpWatch(TorchDispatchMode):
    supports_higher_order_operators = True

    def __init__(self, watcher: "Watcher", references: Mapping[Any, Callable[..., Any]]) -> None:
        super().__init__()
        self.watcher, self.references = watcher, references

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True  # or torch.compile would run the model eagerly

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, watcher = kwargs or {}, self.watcher
        if watcher.is_paused:
            return op(*args, **kwargs)
        if not isinstance(op, torch._ops.OpOverload):
            call = Call(f"higher_order.{op.name()}", op, args, kwargs)
            return watcher.run([call], lambda: op(*args, **kwargs), "it runs functions of its own")
        if any(kind.__torch_dispatch__ is not torch.Tensor.__torch_dispatch__ for kind in types):
            return NotImplemented  # the subclass then calls ops on the tensors that it holds
        watcher.places.note_steps()
        reference = self.references.get(op) or self.references.get(op.overloadpacket)
        call = Call(str(op), reference or op, tuple(args), kwargs)
        tensors = call.tensors
        if not reference and is_made_of_ops(op, tensors):
            with self:
                return op._op_dk(COMPOSITE, *args, **kwargs)
        if not computes(op, args, kwargs):
            return op(*args, **kwargs)
        if not reference and (members := members_of(op, args, kwargs)):
            return watcher.run(members, lambda: op(*args, **kwargs), are_members=True)
        call.written = written_places(op, args, kwargs)
        return watcher.run([call], lambda: op(*args, **kwargs), None if reference else refusal_of(op, args, kwargs))
