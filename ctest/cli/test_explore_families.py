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
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_family_finds_its_fault(opvet, fault):
    contract = opvet.write("contract.json", '{"*": {"finite": true, "max_abs": 2, "min_abs": 1e-3}}')
    options = ("--device", write_kernels(opvet, *FAULTS[fault]), "--contract", contract, "--checks", "output")
    findings = distinct_failures(opvet.report("explore", *options, "--cases", 80, status=1))
    assert "wrong" in {finding["kind"] for finding in findings}
