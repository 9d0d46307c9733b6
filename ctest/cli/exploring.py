"""What the tests of `opvet explore` share: kernel files to explore, and the failures in a report."""

PRELUDE = """
import numpy as np
np.seterr(all="ignore")

def wide(x):
    return x.astype(np.float64)

def rows_of(x, axes):
    axes = list(range(x.ndim)) if axes is None else sorted(axis % x.ndim for axis in axes)
    moved = np.moveaxis(x, axes, range(-len(axes), 0))
    kept = moved.shape[: x.ndim - len(axes)]
    return moved.reshape(*kept, int(np.prod(moved.shape[len(kept) :]))), tuple(axes)

def reduction(formula):
    def kernel(x, *, axes, keepdims):
        rows, axes = rows_of(wide(x), axes)
        out = np.asarray(formula(rows)).astype(x.dtype)
        return np.expand_dims(out, axes) if keepdims else out
    return kernel

def product(x, y, transpose_x, transpose_y):
    x = np.atleast_2d(x).mT if transpose_x else x
    y = (y[:, None] if y.ndim == 1 else y).mT if transpose_y else y
    return np.asarray(wide(x) @ wide(y)).astype(x.dtype), x.shape[-1]
"""


def write_kernels(opvet, dtypes, source, name="kernels.py"):
    return opvet.write(name, f"{PRELUDE}\nDTYPES = {dtypes}\n{source}\n")


def distinct_failures(report):
    failures = [result for result in report["results"] if result["status"] in ("failed", "error")]
    return [failure for failure in failures if "duplicate_of" not in failure]


def first_failed_check(result):
    return next(check for check in result["checks"] if check["status"] == result["status"])
