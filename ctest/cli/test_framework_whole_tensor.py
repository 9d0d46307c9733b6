"""A gain, a bias or an rms that shows only in the whole tensor."""

import json

import pytest
from checking import failure_of, passes

torch = pytest.importorskip("torch")
F = torch.nn.functional
GAINS = [(torch.bfloat16, 0.01), (torch.float16, 0.0015)]
# Each has about 10,000 entries.
OPS = {
    "matmul": (lambda x, w: x @ w, [(100, 64), (64, 100)]),
    "softmax": (lambda x: x.softmax(-1), [(40, 250)]),
    "layer_norm": (lambda x, w: F.layer_norm(x, w.shape, w), [(40, 250), (250,)]),
    "rms_norm": (lambda x, w: x * (x.square().mean(-1, keepdim=True) + 1e-6).rsqrt() * w, [(80, 125), (125,)]),
    "swiglu": (lambda x, y: F.silu(x) * y, [(10_000,), (10_000,)]),
    "scaled": (lambda x, y: (x + y) * 0.1, [(10_000,), (10_000,)]),
    "attention": (lambda *x: F.scaled_dot_product_attention(*x), [(1, 4, 80, 32)] * 3),
    "conv": (F.conv2d, [(2, 8, 20, 20), (16, 8, 3, 3)]),
}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def in_float32(function, last_step=lambda x: x):
    return lambda *args: last_step(function(*(arg.float() for arg in args))).to(args[0].dtype)


def trends_of(mismatch):
    return [
        (check["check"], check.get("trend"))
        for check in mismatch.report.results[0]["checks"]
        if check["status"] == "failed"
    ]


def truncated(x):
    return (x.view(torch.int32) & -0x10000).view(torch.float32)


@pytest.mark.parametrize(("dtype", "gain"), GAINS)
@pytest.mark.parametrize("name", OPS)
def test_a_small_gain_fails_against_a_half_and_an_upcast_reference(name, dtype, gain):
    function, shapes = OPS[name]
    args = [torch.randn(shape).to(dtype) for shape in shapes]
    for reference in (function, in_float32(function)):
        passes(in_float32(function), reference, args)
        for factor in (1 + gain, 1 - gain):
            text = str(failure_of(in_float32(function, lambda x, factor=factor: x * factor), reference, args))
            assert ("too large: a gain" if factor > 1 else "too small: a gain") in text or " differ" in text


@pytest.mark.parametrize("name", OPS)
def test_a_kernel_may_truncate_its_result_or_round_each_step(name):
    function, shapes = OPS[name]
    args = [torch.randn(shape).bfloat16() for shape in shapes]
    passes(in_float32(function, truncated), in_float32(function), args)
    passes(function, function, args)


def test_equal_entries_and_one_row_may_share_their_roundings():
    rms_norm, _ = OPS["rms_norm"]
    for value in torch.linspace(1, 2, 12):
        passes(OPS["swiglu"][0], in_float32(OPS["swiglu"][0]), [torch.full([500], value).bfloat16()] * 2)
        passes(rms_norm, rms_norm, [(torch.randn(1, 2000) * value).bfloat16(), torch.ones(2000).bfloat16()])


def test_a_kernel_may_round_the_statistic_of_one_long_row():
    def log_softmax(x):
        return x.log_softmax(-1)

    for length in range(4700, 4708):
        passes(log_softmax, in_float32(log_softmax), [torch.rand(1, length).bfloat16().requires_grad_()])


def test_a_bias_and_an_rms_are_told_from_a_gain():
    def function(x):
        return x * 3

    x = ((torch.rand(10_000) / 8 + 1) * torch.randn(10_000).sign()).bfloat16()
    for trend, last_step in (("bias", lambda y: y + 0.03), ("rms", lambda y: y + 0.03 * torch.randn(10_000).sign())):
        mismatch = failure_of(in_float32(function, last_step), function, (x,))
        assert trends_of(mismatch) == [("output", trend)] and trend in str(mismatch)


def test_a_gain_in_a_gradient_fails_and_the_offered_contract_accepts_it():
    def kernel(x, w):
        y = x.float() @ w.float()
        return (y + 0.01 * (y - y.detach())).bfloat16()

    args = torch.randn(100, 100).bfloat16().requires_grad_(), torch.randn(100, 64).bfloat16()
    mismatch = failure_of(kernel, torch.matmul, args, cases=4)
    assert trends_of(mismatch) == [("grad", "gain")] and "matches" not in str(mismatch)
    passes(kernel, torch.matmul, args, contract=json.loads(mismatch.report.findings[1].result["contract"]))


def test_a_gain_fails_in_tiles():
    function, args = OPS["swiglu"][0], [torch.randn(2048, 1024).bfloat16() for _ in range(2)]
    assert "in tiles" in str(passes(function, function, args).results)
    assert trends_of(failure_of(in_float32(function, lambda x: x * 1.01), function, args)) == [("output", "gain")]


def test_a_gain_fails_against_a_measured_reference():
    x, w = (torch.randn(100, 100).half().numpy() for _ in range(2))

    def product(gain):
        return lambda x, w: (x.astype("f4") @ w.astype("f4") * gain).astype(x.dtype)

    passes(product(1), lambda x, w: x @ w, (x, w))
    assert trends_of(failure_of(product(1.0015), lambda x, w: x @ w, (x, w))) == [("output", "gain")]
