"""The formulas of the norms, for the rules of several frameworks."""

from .values import Value


def as_rows(x: Value, width: int) -> Value:
    return x.reshape([x.count // max(width, 1), width])


def standardised(x: Value, width: int, eps: float, *weight_and_bias: Value | None) -> Value:
    """Each run of `width` entries."""
    rows = as_rows(x, width)
    return x.graph.emit("layer_norm", [rows, *weight_and_bias], rows.shape, x.dtype, eps=float(eps)).reshape(x.shape)


def mean_and_scale(x: Value, width: int, eps: float) -> tuple[Value, Value]:
    """Of each run of `width` entries."""
    rows = as_rows(x.widened(), width)
    return rows.reduce("mean", [1]), 1 / (rows.reduce("prim.var", [1], correction=0.0) + eps).apply("sqrt")
