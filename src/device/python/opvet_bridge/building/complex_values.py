"""Arithmetic on complex values, for formulas of many steps."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .complex_numbers import from_parts, parts_of
from .linalg import product, transposed
from .values import Value


@dataclass(eq=False)
class Complex:
    real: Value
    imag: Value

    @classmethod
    def of_pairs(cls, pairs: Value) -> Complex:
        return cls(*parts_of(pairs))

    @classmethod
    def of_reals(cls, x: Value) -> Complex:
        return cls(x, x.graph.as_value(0, x.dtype).expand(x.shape))

    def pairs(self) -> Value:
        return from_parts(self.real, self.imag)

    def like(self, entries: np.ndarray) -> Complex:
        """A constant of the same dtype."""
        return Complex(*(self.real.graph.constant(part, self.real.dtype) for part in (entries.real, entries.imag)))

    def map(self, function: Callable[[Value], Value]) -> Complex:
        return Complex(function(self.real), function(self.imag))

    def times(self, other: Complex, multiply: Callable[[Value, Value], Value]) -> Complex:
        return Complex(
            multiply(self.real, other.real) - multiply(self.imag, other.imag),
            multiply(self.real, other.imag) + multiply(self.imag, other.real),
        )

    def __add__(self, other: Complex) -> Complex:
        return Complex(self.real + other.real, self.imag + other.imag)

    def __sub__(self, other: Complex) -> Complex:
        return Complex(self.real - other.real, self.imag - other.imag)

    def __mul__(self, other: Complex | Value | float) -> Complex:
        return self.times(other, Value.__mul__) if isinstance(other, Complex) else self.map(lambda part: part * other)

    def __truediv__(self, other: Complex | Value | float) -> Complex:
        return self * other.apply("reciprocal") if isinstance(other, Complex) else self.map(lambda part: part / other)

    def __matmul__(self, other: Complex) -> Complex:
        return self.times(other, product)

    def apply(self, function: str) -> Complex:
        return Complex.of_pairs(self.pairs().apply(f"prim.complex_{function}"))

    def conjugate(self) -> Complex:
        return Complex(self.real, -self.imag)

    def transposed(self) -> Complex:
        return self.map(transposed)

    def adjoint(self) -> Complex:
        return self.transposed().conjugate()

    def detached(self) -> Complex:
        return self.map(lambda part: part.apply("prim.detach"))

    def squared_size(self) -> Value:
        return self.real * self.real + self.imag * self.imag
