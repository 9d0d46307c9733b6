"""ATen's ops on complex tensors, which a trace holds as pairs of reals. A few have rules, and the rest are formulas in
those and in the ops on reals."""

from . import eigenpairs, matrices, vectors  # noqa: F401 (they add formulas)
