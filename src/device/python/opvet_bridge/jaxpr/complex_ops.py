"""Rules of the primitives that take or give complex arrays. A trace holds those as pairs of reals."""

import functools
import math
from dataclasses import replace
from typing import Any

import numpy as np
from jax import lax

from ..building import complex_numbers, complex_vectors
from ..building.complex_numbers import COMPLEX_FUNCTIONS
from ..building.complex_values import Complex
from ..building.eigenpairs import OwnPairs, eigenpairs
from ..building.formulas import LARGEST_MULTIPLIED_POWER
from ..building.tables import RuleTable
from ..building.values import Value, is_float
from .rules import RULES, Item, Step, is_complex

# A step has the shape and the dtype of one part of its first result. A rule gives a complex result as `Complex`.
COMPLEX_RULES = RuleTable()
rule = COMPLEX_RULES.rule

# These only move and add entries, so each part goes its own way.
LINEAR = (
    *("add", "add_any", "sub", "neg", "reduce_sum", "cumsum", "select_n", "stop_gradient", "copy", "copy_p"),
    *("reshape", "squeeze", "transpose", "broadcast_in_dim", "slice", "concatenate", "stack", "rev", "tile", "pad"),
    *("dynamic_slice", "dynamic_update_slice", "gather", "scatter", "scatter-add", "scatter-sub", "name", "stage"),
)


def operands(step: Step) -> list[Complex]:
    return [
        Complex.of_pairs(item.value) if is_complex(kind) else Complex.of_reals(item.value.to(step.dtype))
        for item, kind in zip(step.inputs, step.input_types)
    ]


def by_real_rule(step: Step, inputs: list[Item], **parameters: Any) -> Value:
    own = replace(step, inputs=inputs, parameters={**step.parameters, **parameters})
    return RULES[step.name](own).to(step.dtype).expand(step.shape)


@rule(*LINEAR)
def part_by_part(step: Step) -> Complex:
    def result_for(part: int) -> Value:
        inputs = [
            Item(step.graph, traced=complex_numbers.parts_of(item.value)[part]) if is_complex(kind) else item
            for item, kind in zip(step.inputs, step.input_types)
        ]
        fill = complex(step.parameters.get("fill_value") or 0)
        return by_real_rule(step, inputs, **({"fill_value": (fill.real, fill.imag)[part]} if fill else {}))

    return Complex(result_for(0), result_for(1))


@rule("mul", "dot_general")
def product(step: Step) -> Complex:
    x, y = operands(step)
    return x.times(y, lambda *parts: by_real_rule(step, [Item(step.graph, traced=part) for part in parts]))


@rule("div")
def quotient(step: Step) -> Complex:
    x, y = operands(step)
    return x / y


@rule("integer_pow", "square")
def whole_power(step: Step) -> Any:
    (z,), exponent = operands(step), step.parameters.get("y", 2)
    if not 1 <= abs(exponent) <= LARGEST_MULTIPLIED_POWER:
        return NotImplemented
    power = functools.reduce(Complex.__mul__, [z] * abs(exponent))
    return power if exponent > 0 else power.apply("reciprocal")


@rule(*COMPLEX_FUNCTIONS)
def function(step: Step) -> Complex:
    return operands(step)[0].apply(step.name)


@rule("real", "imag")
def one_part(step: Step) -> Value:
    return getattr(operands(step)[0], step.name)


@rule("complex")
def from_parts(step: Step) -> Complex:
    return Complex(*step.values)


@rule("conj")
def conjugate(step: Step) -> Complex:
    return operands(step)[0].conjugate()


@rule("convert_element_type")
def converted(step: Step) -> Any:
    if not is_float(step.dtype):
        return NotImplemented
    (z,) = operands(step)
    return z if is_complex(step.parameters["new_dtype"]) else z.real


@rule("abs")
def size(step: Step) -> Value:
    """Its gradient at 0 is 0."""
    squares = operands(step)[0].squared_size()
    is_positive = squares.compare("not_equal", 0)
    return is_positive.where(is_positive.where(squares, 1).apply("sqrt"), 0)


@rule("fft")
def transform(step: Step) -> Any:
    lengths, kind = step.parameters["fft_lengths"], step.parameters["fft_type"]
    axes, share = list(range(len(step.shape)))[-len(lengths) :], 1 / max(math.prod(lengths), 1)
    if kind == lax.FftType.RFFT:
        return Complex.of_pairs(complex_numbers.fourier_of_reals(step.x, axes, step.shape[-1]))
    if kind == lax.FftType.IRFFT:
        return complex_numbers.fourier_to_reals(step.x, axes, lengths[-1]) * share
    is_inverse = kind == lax.FftType.IFFT
    transformed = complex_numbers.fourier(step.x, axes, is_inverse)
    return Complex.of_pairs(transformed * share if is_inverse else transformed)


def own_results(step: Step, **parameters: Any) -> list[np.ndarray]:
    return list(
        map(np.asarray, step.primitive.bind(step.entries_of(step.inputs[0]), **{**step.parameters, **parameters}))
    )


@rule("eigh")
def eigh(step: Step) -> Any:
    if step.parameters.get("subset_by_index") or not step.parameters["sort_eigenvalues"] or not step.x.count:
        return NotImplemented
    (z,), upper, (own_vectors, own_values) = operands(step), not step.parameters["lower"], own_results(step)
    return [complex_vectors.eigenvectors(z, upper, own_values, own_vectors), complex_vectors.eigenvalues(z, upper)]


@rule("svd")
def svd(step: Step) -> Any:
    if step.parameters.get("subset_by_index") or not step.x.count:
        return NotImplemented
    (z,) = operands(step)
    values = complex_vectors.singular_values(z)
    if not step.parameters["compute_uv"]:
        return values
    own_values, own_u, own_vh = own_results(step)
    return [values, *complex_vectors.singular_vectors(z, own_u, own_values, own_vh, right_keeps_phase=True)]


@rule("qr")
def qr(step: Step) -> Any:
    if step.parameters.get("pivoting") or not step.x.count:
        return NotImplemented
    return complex_vectors.qr(operands(step)[0], own_results(step)[0] if step.parameters["full_matrices"] else None)


@rule("eig")
def eig(step: Step) -> Any:
    if step.parameters["compute_left_eigenvectors"] or not step.x.count:
        return NotImplemented
    own = OwnPairs(np.asarray(step.entries_of(step.inputs[0])), *own_results(step, compute_right_eigenvectors=True))
    results = list(map(Complex.of_pairs, eigenpairs(step.x, own)))
    return results if step.parameters["compute_right_eigenvectors"] else results[0]
