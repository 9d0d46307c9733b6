"""Walks a jaxpr and adds its nodes to a graph. Loops unroll, and a condition takes the branch that the inputs take."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..building.complex_values import Complex
from ..building.values import MOST_NODES, Untraceable, Value, concatenate, is_float, is_integral
from . import entrywise, layers, linalg, moves, reductions, special  # noqa: F401 (they fill RULES)
from .complex_ops import COMPLEX_RULES
from .rules import RULES, Item, JaxBuilder, Step, is_complex

# Each runs the jaxpr among its parameters. Those with a derivative of their own are checked against their trace's.
CALLS = {"jit", "pjit", "closed_call", "core_call", "remat", "remat2", "checkpoint"}
CUSTOM_CALLS = {"custom_jvp_call", "custom_vjp_call", "custom_vjp_call_jaxpr"}
JAXPR_PARAMETERS = ("jaxpr", "call_jaxpr", "fun_jaxpr")


def is_key(variable: Any) -> bool:
    return jax.dtypes.issubdtype(variable.aval.dtype, jax.dtypes.prng_key)


def can_round(variable: Any) -> bool:
    return is_complex(variable.aval.dtype) or not is_integral(variable.aval.dtype)


def dtype_of_parts(variable: Any) -> Any:
    return np.finfo(variable.aval.dtype).dtype if is_complex(variable.aval.dtype) else variable.aval.dtype


def as_list(results: Any) -> list[Any]:
    return list(results) if isinstance(results, (list, tuple)) else [results]


def stops_before_solvers(jaxpr: Any) -> set[int]:
    """The ids of the stop_gradient equations that lead only to the factors of a custom_linear_solve. JAX takes its
    gradient from the system instead, and a trace takes it through those factors."""
    needed, stops = set(map(id, jaxpr.outvars)), set()
    for equation in reversed(jaxpr.eqns):
        inputs = equation.invars
        if equation.primitive.name == "custom_linear_solve":
            lengths = equation.params["const_lengths"]
            inputs = [*inputs[: lengths.matvec], *inputs[sum(lengths) :]]
        if not needed.isdisjoint(map(id, equation.outvars)):
            needed.update(map(id, inputs))
        elif equation.primitive.name == "stop_gradient":
            stops.add(id(equation))
    return stops


class Interpreter:
    def __init__(self, graph: JaxBuilder) -> None:
        self.graph = graph
        self.assumptions: list[Value] = []  # each is all true for the inputs that the trace holds for
        self.has_hidden_gradient = False  # JAX may give another gradient than the graph's
        # Each new op and shape is compiled, so real entries are worked out only once a condition needs them.
        self.deferred: list[tuple[Callable[..., Any], Sequence[Item], Sequence[Item]]] = []

    def run(self, closed: Any, inputs: Sequence[Item]) -> list[Item]:
        jaxpr = getattr(closed, "jaxpr", closed)
        constants = [self.graph.known(constant) for constant in getattr(closed, "consts", ())]
        items = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*constants, *inputs], strict=True))

        def item_of(atom: Any) -> Item:
            return self.graph.literal(atom) if hasattr(atom, "val") else items[atom]

        skipped = stops_before_solvers(jaxpr)
        for equation in jaxpr.eqns:
            given = list(map(item_of, equation.invars))
            results = given if id(equation) in skipped else self.equation(equation, given)
            items.update(zip(equation.outvars, results, strict=True))
        return list(map(item_of, jaxpr.outvars))

    def equation(self, equation: Any, inputs: list[Item]) -> list[Item]:
        name, parameters = equation.primitive.name, equation.params
        bound = functools.partial(equation.primitive.bind, **parameters)
        are_known = all(item.is_known for item in inputs)
        # Random numbers are constants, and so is what follows from integers alone.
        is_drawn = any(map(is_key, [*equation.invars, *equation.outvars]))
        is_exact = is_drawn or not any(map(can_round, equation.outvars))
        if are_known and is_exact and name not in CUSTOM_CALLS and not name.startswith("remat"):
            return list(map(self.graph.known, as_list(bound(*(item.array for item in inputs)))))
        if name in CALLS | CUSTOM_CALLS:
            self.has_hidden_gradient |= name in CUSTOM_CALLS
            return self.run(next(parameters[key] for key in JAXPR_PARAMETERS if key in parameters), inputs)
        if name == "call_hi_primitive":
            self.has_hidden_gradient = True
            types = [jax.ShapeDtypeStruct(variable.aval.shape, variable.aval.dtype) for variable in equation.invars]
            return self.run(jax.make_jaxpr(parameters["_prim"].expand)(*types), inputs)
        if name in ("scan", "while", "cond", "custom_linear_solve"):
            return getattr(self, f"run_{name}")(equation, inputs)
        return self.by_rule(equation, inputs, bound)

    def by_rule(self, equation: Any, inputs: list[Item], bound: Callable[..., Any]) -> list[Item]:
        name = equation.primitive.name
        types = [(tuple(one.aval.shape), self.graph.working_dtype(dtype_of_parts(one))) for one in equation.outvars]
        input_types = [one.aval.dtype for one in equation.invars]
        step = Step(self.graph, equation.primitive, equation.params, inputs, *types[0], input_types, self.entries_of)
        has_complex = any(is_complex(one.aval.dtype) for one in (*equation.invars, *equation.outvars))
        rules = COMPLEX_RULES if has_complex else RULES
        values = rules[name](step) if name in rules else NotImplemented
        if values is NotImplemented:
            raise Untraceable(f"the primitive {name} is unknown{' for complex numbers' if has_complex else ''}")
        results = []
        for value, (shape, dtype) in zip(as_list(values), types, strict=True):
            if isinstance(value, Complex):
                results.append(value.pairs().to(dtype).expand((*shape, 2)))
                continue
            # JAX passes a gradient through a float8, which here is a code without one.
            self.has_hidden_gradient |= value.has_gradient and not is_float(dtype) and not is_integral(dtype)
            results.append(value.to(dtype).expand(shape))
        return self.derived(results, bound, inputs)

    def derived(self, values: Sequence[Value], function: Callable[..., Any], inputs: Sequence[Item]) -> list[Item]:
        """`function` gives their real entries from those of the inputs."""
        items = [Item(self.graph, traced=value) for value in values]
        self.deferred.append((function, inputs, items))
        return items

    def entries_of(self, item: Item) -> Any:
        while item.array is None:
            function, inputs, outputs = self.deferred.pop(0)
            for output, array in zip(outputs, as_list(function(*(one.array for one in inputs)))):
                output.array = array
        return item.array

    def assumed(self, item: Item) -> int:
        """The real entry of a predicate or an index. The trace holds only while it has that."""
        entry = int(self.entries_of(item))
        if not item.is_known:
            self.assumptions.append(item.value.compare("equal", entry))
        return entry

    def run_cond(self, equation: Any, inputs: list[Item]) -> list[Item]:
        return self.run(equation.params["branches"][self.assumed(inputs[0])], inputs[1:])

    def run_while(self, equation: Any, inputs: list[Item]) -> list[Item]:
        parameters = equation.params
        first, second = parameters["cond_nconsts"], parameters["cond_nconsts"] + parameters["body_nconsts"]
        carried = inputs[second:]
        for _ in range(MOST_NODES):
            if not self.assumed(self.run(parameters["cond_jaxpr"], inputs[:first] + carried)[0]):
                return carried
            carried = self.run(parameters["body_jaxpr"], inputs[first:second] + carried)
        raise Untraceable(f"a loop has over {MOST_NODES:,} rounds")

    def run_custom_linear_solve(self, equation: Any, inputs: list[Item]) -> list[Item]:
        self.has_hidden_gradient = True
        lengths = equation.params["const_lengths"]
        of_solver = inputs[lengths.matvec + lengths.vecmat :][: lengths.solve]
        return self.run(equation.params["jaxprs"].solve, of_solver + inputs[sum(lengths) :])

    def slice_of(self, item: Item, place: int) -> Item:
        if item.is_known:
            return self.graph.known(np.asarray(item.array)[place])
        value = item.value.narrow(0, place, 1).reshape(item.value.shape[1:])
        return self.derived([value], lambda array: array[place], [item])[0]

    def stacked(self, items: list[Item], variable: Any) -> Item:
        if not items:
            return self.graph.known(np.zeros(variable.aval.shape, variable.aval.dtype))
        value = concatenate([item.value.reshape((1, *item.value.shape)) for item in items], 0)
        return self.derived([value], lambda *arrays: jnp.stack(arrays), items)[0]

    def run_scan(self, equation: Any, inputs: list[Item]) -> list[Item]:
        """What it scans has one more axis outside than in its body. Versions of JAX tell that in different ways."""
        closed, length = equation.params["jaxpr"], equation.params["length"]
        body = getattr(closed, "jaxpr", closed)

        def unscanned(outer: Sequence[Any], inner: Sequence[Any]) -> int:
            return sum(one.aval.ndim == other.aval.ndim for one, other in zip(outer, inner, strict=True))

        fixed, carries = unscanned(equation.invars, body.invars), unscanned(equation.outvars, body.outvars)
        carried, rounds = inputs[fixed - carries : fixed], {}
        for place in reversed(range(length)) if equation.params["reverse"] else range(length):
            slices = [self.slice_of(item, place) for item in inputs[fixed:]]
            results = self.run(closed, inputs[: fixed - carries] + carried + slices)
            carried, rounds[place] = results[:carries], results[carries:]
        return carried + [
            self.stacked([rounds[place][number] for place in range(length)], variable)
            for number, variable in enumerate(equation.outvars[carries:])
        ]
