"""The table of ATen ops that have a rule. A rule gets the op's arguments, with values in place of tensors, and gives the
values of its results. Their dtypes and shapes are then made those of the real results."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from ..building.tables import RuleTable
from ..building.values import Builder, Value
from .torch_builder import HALF_TYPES

Rule = Callable[..., Any]

# A rule may give NotImplemented. For a result it may give KNOWN where the real one is exact, and None where it lacks
# it. It may leave out the last results, which is as good as None.
RULES = RuleTable()
rule = RULES.rule  # for all overloads of the ops that it names
KNOWN = object()


def named(op: Any, arguments: Sequence[Any], options: dict[str, Any]) -> dict[str, Any]:
    """All arguments by their names in the op's schema, for a rule of ops that order them differently."""
    schema = op._schema.arguments
    return (
        {item.name: item.default_value for item in schema}
        | dict(zip((item.name for item in schema), arguments))
        | options
    )


@dataclass
class Call:
    graph: Builder
    op: Any
    real_arguments: tuple[Any, ...]
    real_options: dict[str, Any]
    real_results: list[torch.Tensor]  # and after them the running statistics that the op has updated
    assume: Callable[[torch.Tensor], None]  # makes the trace hold only while a tensor has its real entries

    @property
    def name(self) -> str:
        return self.op.overloadpacket.__name__

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.real_results[0].shape)

    @property
    def dtype(self) -> torch.dtype:
        return self.graph.working_dtype(self.real_results[0].dtype)

    def operands(self, *operands: Value | float) -> list[Value]:
        """In the result's dtype. Beside a half type, PyTorch keeps a number or a wider scalar in float32."""
        is_wider = [not isinstance(one, Value) or (one.is_float and one.dtype != self.dtype) for one in operands]
        dtype = torch.float32 if self.dtype in HALF_TYPES and any(is_wider) else self.dtype
        return [self.graph.as_value(operand, dtype) for operand in operands]

    def selected(self, operand: Value | float) -> Value:
        """In the result's dtype, for an op that only chooses among its operands."""
        return self.graph.as_value(operand, self.dtype)


def axis_of(x: Value, dim: int) -> int:
    return dim % max(len(x.shape), 1)


def axes_of(x: Value, dim: int | list[int] | None) -> list[int]:
    if dim is None or dim == [] or not x.shape:
        return list(range(len(x.shape)))
    return sorted(axis_of(x, one) for one in ([dim] if isinstance(dim, int) else dim))
