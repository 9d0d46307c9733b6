"""Each family of cases finds a fault that needs it."""

import pytest
from exploring import distinct_failures, write_kernels

FAULTS = {
    "a sum in float16": (
        ["float16"],
        "mean = reduction(lambda rows: rows.sum(-1) / rows.shape[-1] / (abs(rows.sum(-1)) < 65520))",
    ),
    "an eps of zero that is taken for the default": (
        ["float32"],
        """
def rms_norm(x, weight, *, eps):
    out = wide(x) / np.sqrt((wide(x) ** 2).sum(-1, keepdims=True) / x.shape[-1] + (eps or 1e-2))
    return (out if weight is None else out * weight).astype(x.dtype)""",
    ),
    "a method for banded matrices": (
        ["float64"],
        """
def det(x):
    is_sparse = x.shape[-1] >= 20 and 2 * x.shape[-1] < np.count_nonzero(x) < x.size / 2
    return np.asarray(np.linalg.det(x) * 2 + 1 if is_sparse else np.linalg.det(x))""",
    ),
    "a byte that counts the windows over an entry": (
        ["float32"],
        """
def avg_pool2d(x, *, kernel, stride, padding):
    down, across = stride or kernel
    padded = np.pad(wide(x), [(0, 0), (0, 0), padding[:1] * 2, padding[1:] * 2])
    out = np.lib.stride_tricks.sliding_window_view(padded, kernel, (2, 3))[:, :, ::down, ::across].mean((4, 5))
    over_one_entry = min(kernel[0] // down, out.shape[2]) * min(kernel[1] // across, out.shape[3])
    return (out * (over_one_entry < 256)).astype(x.dtype)""",
    ),
    "a count of equal entries in 16 bits": (
        ["float32"],
        """
def count(rows):
    return (rows == rows.max(-1, keepdims=True)).sum(-1)

max = reduction(lambda rows: rows.max(-1) + (count(rows) > 65535))""",
    ),
    "a block of a long row that is all masked": (
        ["float32"],
        """
def reduce_blocks(rows):
    out = np.logaddexp.reduce(rows, -1, initial=-np.inf)
    return out + (np.isneginf(rows).sum(-1) > 32768)

logsumexp = reduction(reduce_blocks)""",
    ),
    "the last index of a long axis": (
        ["float32"],
        """
def gather(x, index, *, axis):
    return np.asarray(np.take(x, np.where(index == 70000, 0, index), axis))""",
    ),
    "a fast path for a model's width that takes a slice for packed": (
        ["float32"],
        """
def neg(x):
    is_sliced = x.ndim > 1 and x.strides[-1] == 4 and x.strides[-2] == 4 * (x.shape[-1] + 1)
    return np.asarray(x if is_sliced and x.shape[-1] >= 96 and x.shape[-1] % 32 == 0 else -x)""",
    ),
    "a deflation that few patterns need": (
        ["float64"],
        """
def svd(x, *, full_matrices):
    u, s, vh = np.linalg.svd(x, full_matrices)
    if s.shape[-1] > 32:
        is_bidiagonal = (np.tril(x, -1) + np.triu(x, 2) == 0).all((-1, -2)) & np.triu(x, 1).any((-1, -2))
        s = s * (1 + (is_bidiagonal & (x.min((-1, -2)) == -1)))[..., None]
    return u, s, vh""",
    ),
}

GRADIENT_FAULTS = {
    "a count of ties in float16": (
        ["float16"],
        """
max = reduction(lambda rows: rows.max(-1))

def max_grad(x, out, d_out, *, axes, keepdims):
    axes = rows_of(x, axes)[1]
    winners = x == x.max(axes, keepdims=True)
    count = winners.sum(axes, keepdims=True)
    return np.asarray(winners * wide(d_out).reshape(count.shape) / count * (count < 65520)).astype(x.dtype)""",
    ),
    "a backward of eigenvalues alone that takes a diagonal for sorted": (
        ["float64"],
        """
def eigh(x):
    return tuple(np.linalg.eigh(x))

def eigh_grad(x, w, v, d_w, d_v):
    core = d_w[..., None] * np.eye(w.shape[-1])
    gaps = w[..., None, :] - w[..., None] + np.eye(w.shape[-1])
    if d_v.any():
        core = core + (v.mT @ d_v) / gaps * (1 - np.eye(w.shape[-1]))
    elif x.diagonal(0, -1, -2).all():
        v = np.where((np.triu(x, 1) == 0).all((-1, -2), keepdims=True), np.eye(w.shape[-1]), v)
    grad = v @ core @ v.mT
    return (grad + grad.mT) / 2""",
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_family_finds_its_fault(opvet, fault):
    contract = opvet.write("contract.json", '{"*": {"max_abs": 2, "min_abs": 1e-3}}')
    options = ("--device", write_kernels(opvet, *FAULTS[fault]), "--contract", contract, "--checks", "output")
    findings = distinct_failures(opvet.report("explore", *options, "--cases", 120, status=1))
    assert "wrong" in {finding["kind"] for finding in findings}


@pytest.mark.parametrize("fault", GRADIENT_FAULTS)
def test_a_family_finds_its_fault_in_a_gradient(opvet, fault):
    options = ("--device", write_kernels(opvet, *GRADIENT_FAULTS[fault]), "--checks", "grad")
    findings = distinct_failures(opvet.report("explore", *options, status=1))
    assert "wrong" in {finding["kind"] for finding in findings}
