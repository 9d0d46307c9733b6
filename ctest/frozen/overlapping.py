"""The faulty kernel of explore.json. Its blocks of 256 overlap by one entry."""

import numpy as np

DTYPES = ["float32"]


def cumsum(x, *, axis):
    rows = np.moveaxis(x.astype(np.float64), axis, -1)
    rows[..., 256::256] *= 2
    return np.moveaxis(rows.cumsum(-1), -1, axis).astype(x.dtype)
