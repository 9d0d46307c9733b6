"""ATen's ops on complex tensors, which a trace holds as pairs of reals. A few have rules, and the rest are formulas in
those and in the ops on reals."""

from . import matrices  # noqa: F401 (it adds formulas)
