"""The `dims` of a spec, from size expressions and the lengths that the arguments have."""

import ast
import operator
from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import Any

from .._report import Error

OPERATORS: dict[type, Callable[[Fraction, Fraction], Fraction]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}


def parsed(expression: str) -> ast.expr:
    try:
        return ast.parse(expression.strip(), mode="eval").body
    except SyntaxError:
        raise Error(f"shapes: {expression!r} is no size expression, such as 'N' or 'G*R+1'") from None


def names_in(expression: str) -> list[str]:
    return list(dict.fromkeys(node.id for node in ast.walk(parsed(expression)) if isinstance(node, ast.Name)))


def value_of(node: ast.expr, sizes: Mapping[str, int]) -> Fraction:
    if isinstance(node, ast.Name):
        return Fraction(sizes[node.id])
    if isinstance(node, ast.Constant) and type(node.value) is int:
        return Fraction(node.value)
    if isinstance(node, ast.BinOp) and type(node.op) in OPERATORS:
        return OPERATORS[type(node.op)](value_of(node.left, sizes), value_of(node.right, sizes))
    raise Error(f"shapes: {ast.unparse(node)!r} has more than names, whole numbers, + - * / and brackets")


def solution(expression: str, length: int, name: str, sizes: dict[str, int]) -> int | None:
    """For an expression that is linear in the name."""
    try:
        at_one, at_two = (value_of(parsed(expression), {**sizes, name: size}) for size in (1, 2))
        size = 1 + (length - at_one) / (at_two - at_one)
        is_right = size >= 0 and value_of(parsed(expression), {**sizes, name: int(size)}) == length
    except ZeroDivisionError:
        return None
    return int(size) if is_right else None


def solve_dims(lengths: list[tuple[str, int, str]], bounds: Mapping[str, Any]) -> dict[str, Any]:
    """`lengths` has each expression with its value, and the argument that it is of."""
    dims = {name: dict(bound) if isinstance(bound, Mapping) else {"size": bound} for name, bound in bounds.items()}
    names = dict.fromkeys(name for expression, _, _ in lengths for name in names_in(expression))
    in_bounds = [name for dim in dims.values() for end in ("min", "max") for name in names_in(str(dim.get(end, 0)))]
    if unused := [name for name in dims if name not in names and name not in in_bounds]:
        raise Error(f"dims: no expression of shapes has {', '.join(unused)}")
    sizes = {name: dim["size"] for name, dim in dims.items() if "size" in dim}
    for _ in names:
        for expression, length, _ in lengths:
            unknown = [name for name in names_in(expression) if name not in sizes]
            if len(unknown) == 1 and (size := solution(expression, length, unknown[0], sizes)) is not None:
                sizes[unknown[0]] = size
    if unknown := [name for name in names if name not in sizes]:
        raise Error(f"shapes: the arguments give {unknown[0]} no size; name one, as dims={{{unknown[0]!r}: 8}}")
    for expression, length, argument in lengths:
        if (value := value_of(parsed(expression), sizes)) != length:
            raise Error(f"shapes: {expression} is {value}, but {argument} has {length} there")
    # A bound may use only earlier names, so those without bounds come first.
    return {
        name: {**dims.get(name, {}), "size": sizes.get(name)} for name in [*(n for n in names if n not in dims), *dims]
    }
