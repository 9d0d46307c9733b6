"""What the options `fixed` and `domains` say of the inputs and the scalars of a call."""

import math
import numbers
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from opvet_bridge.tensors import numpy_dtype

from .._report import Error
from .._values.arrays import FLOATS, dtype_of, framework_of, to_numpy
from .arguments import INTEGER_LIMIT
from .call import MODULE, Call
from .options import Options, Position

# The default variants have room for each integer of so small a domain. Of a wider one they get the telling values.
MOST_LISTED_INTEGERS = 16


class Domain(NamedTuple):
    low: float = -math.inf
    high: float = math.inf

    @classmethod
    def of(cls, position: Position, ends: Any) -> "Domain":
        def is_end(end: Any) -> bool:
            return end is None or (isinstance(end, numbers.Real) and not math.isnan(end))

        if not isinstance(ends, (tuple, list)) or len(ends) != len(cls._fields) or not all(map(is_end, ends)):
            raise Error(f"domains: {position!r} needs (low, high), with numbers or None for no bound, not {ends!r}")
        domain = cls(*(unbounded if end is None else float(end) for end, unbounded in zip(ends, cls())))
        if domain.low > domain.high:
            raise Error(f"domains: {position!r} has the low end {ends[0]}, which is over its high end {ends[1]}")
        return domain

    def clamped(self, span: tuple[float, float]) -> "Domain":
        """The part of the span that lies in this domain."""
        return Domain(*(min(max(end, self.low), self.high) for end in span))

    def json(self) -> list[float | None]:
        return [end if math.isfinite(end) else None for end in self]

    def require_holds(self, name: str, value: Any) -> None:
        """The ends count as the value's dtype rounds them, so `x.clamp(max=0.1)` is within (None, 0.1)."""
        entries, ends = to_numpy(value) if framework_of(value) else np.array(value), np.array(self)
        if framework_of(value) and dtype_of(value) in FLOATS:
            with np.errstate(over="ignore"):
                ends = ends.astype(numpy_dtype(dtype_of(value))).astype(entries.dtype)
        outside = entries[(entries < ends[0]) | (entries > ends[1])]
        if outside.size:
            raise Error(f"domains: {name} holds {outside[0]}, which is outside [{self.low:g}, {self.high:g}]")

    def values_for(self, own: float) -> list[Any]:
        """The caller's own comes first, since shrinking moves towards the first."""
        if type(own) is int:
            return [own, *self.other_integers(own)]
        if type(own) is bool:
            return [flag for flag in (own, not own) if self.low <= flag <= self.high]
        near = {self.low, self.high, (self.low + self.high) / 2, own / 2, own * 3, own + 1, own - 1} - {own}
        return [own, *sorted(value for value in near if math.isfinite(value) and self.low <= value <= self.high)]

    def other_integers(self, own: int) -> list[int]:
        low, high = math.ceil(max(self.low, -INTEGER_LIMIT)), math.floor(min(self.high, INTEGER_LIMIT))
        if high - low < MOST_LISTED_INTEGERS:
            values = set(range(low, high + 1))
        else:
            ends = [end for end in (low, high) if abs(end) < INTEGER_LIMIT]
            values = {own // 2, own * 2, *(centre + step for centre in (own, *ends) for step in (-1, 0, 1))}
        return sorted(value for value in values - {own} if low <= value <= high)


def values_at(call: Call, position: Position, option: str) -> dict[str, Any]:
    """By name, the leaves of an argument or of a part of one, or the parameters of a module or of a part of one."""
    arguments = call.arguments
    values = {**arguments.constants, **arguments.scalars, **arguments.arrays, **call.inputs}

    def below(root: str) -> dict[str, Any]:
        return {name: value for name, value in values.items() if name == root or name.startswith(f"{root}.")}

    if isinstance(position, str) and position not in arguments.given:
        if found := below(position) or below(f"{MODULE}.{position}"):
            return found
        if call.parameters is not None:
            names = ", ".join([*arguments.given, *call.parameters])
            raise Error(f"{option}: there is no argument or parameter {position!r}; they are {names}")
    return below(arguments.name_at(position, option))


@dataclass
class Bounds:
    fixed: set[str] = field(default_factory=set)  # inputs
    kept: set[str] = field(default_factory=set)  # all that stays as the caller has it
    domains: dict[str, Domain] = field(default_factory=dict)  # by input
    scalars: dict[str, tuple[float, Domain]] = field(default_factory=dict)  # each with the caller's own value

    @classmethod
    def of(cls, call: Call, options: Options) -> "Bounds":
        bounds = cls(set(call.inputs), set(call.inputs)) if call.has_only_placeholder else cls()
        for position, ends in (options.domains or {}).items():
            bounds.add_domain(call, position, Domain.of(position, ends))
        for position in options.fixed or ():
            if position in call.defaults and position not in call.arguments.given:
                bounds.kept.add(str(position))
            else:
                bounds.add_fixed(call, position)
        return bounds

    def add_domain(self, call: Call, position: Position, domain: Domain) -> None:
        """An optional argument that is None keeps to it by staying so."""
        values = values_at(call, position, "domains")
        self.kept.update(name for name, value in values.items() if value is None)
        tensors = {name for name in values if call.aliases.get(name, name) in call.inputs}
        numeric = {name: value for name, value in values.items() if name in tensors or isinstance(value, numbers.Real)}
        if not numeric and any(value is not None for value in values.values()):
            raise Error(f"domains: the argument {position!r} holds no plain tensor and no number")
        for name, value in numeric.items():
            domain.require_holds(name, value)
            if name in call.arguments.scalars:
                self.scalars[name] = value, domain
            elif name in tensors:
                slot = call.aliases.get(name, name)
                self.domains[slot] = domain.clamped(self.domains.get(slot, Domain()))

    def add_fixed(self, call: Call, position: Position) -> None:
        for name, value in values_at(call, position, "fixed").items():
            self.kept.add(name)
            if name in call.arguments.scalars:
                self.scalars[name] = value, Domain(value, value)
            elif (slot := call.aliases.get(name, name)) in call.inputs:
                self.fixed.add(slot)

    def input_json(self, name: str) -> dict[str, Any]:
        if name in self.fixed:
            return {"fixed": True}
        return {"domain": self.domains[name].json()} if name in self.domains else {}

    def added_to(self, contract: Any) -> Any:
        """Where the contract lists values too, both hold. One that is malformed stays so, for opvet to reject."""
        keys = {} if contract is None else contract
        if not self.scalars or not isinstance(keys, Mapping) or not isinstance(keys.get("attrs", {}), Mapping):
            return contract
        attrs = dict(keys.get("attrs", {}))
        for name, (own, domain) in self.scalars.items():
            listed = attrs.get(name, domain.values_for(own))
            if isinstance(listed, (list, tuple)):
                attrs[name] = [
                    one for one in listed if type(one) not in (int, float) or domain.low <= one <= domain.high
                ]
        return {**keys, "attrs": attrs}
