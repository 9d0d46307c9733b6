"""`opvet.check` on CUDA tensors. test_package_frameworks.py also runs all but the Triton tests on a mock GPU."""

import sys

import opvet as package
import pytest
from checking import error_of, failure_of, is_traced, passes, python

torch = pytest.importorskip("torch", reason="no CUDA build of torch is installed")
F = torch.nn.functional
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
ORDINARY = {"finite": True, "max_abs": 1e4, "min_abs": 1e-10}
IS_MOCK = "mock_gpu" in sys.modules


def randn(*shape, **options):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(sum(shape))).to("cuda", **options)


def norm(x, w, most=None):
    return x * torch.rsqrt(x[..., :most].square().sum(-1, keepdim=True) / x.shape[-1] + 1e-6) * w


def test_variants_keep_their_sizes():
    args = (randn(40, 512).requires_grad_(), randn(512))
    report = passes(norm, norm, args, cases=10, contract=ORDINARY)
    assert is_traced(report) and ", on " in report.json["devices"][0]["description"]
    failure = failure_of(lambda x, w: norm(x, w, 1024), norm, (args[0].detach(), args[1]), cases=50, contract=ORDINARY)
    x, _ = failure.report.findings[0].args
    assert x.is_cuda and x.shape[-1] > 1024


def test_arguments_keep_their_devices_strides_and_aliasing():
    def layout(q, k, scale):
        return q.device, scale.device, q.stride(), k.storage_offset(), k.data_ptr() - q.data_ptr()

    args = (*randn(5, 2, 8).unbind(1), torch.tensor(0.5))
    passes(
        lambda *given: given[0] * given[1] * given[2] * (layout(*given) == layout(*args)),
        lambda q, k, scale: q * k * scale,
        args,
    )


def unwritten(x):
    out = torch.empty_like(x)
    out[:-1] = -x[:-1]
    return out


def into_gap(x):
    x.as_strided([1], [1], x.storage_offset() + 1).zero_()
    return -x


@pytest.mark.parametrize(
    ("kernel", "complaint"),
    [
        (unwritten, "unwritten"),
        (into_gap, "wrote out of bounds"),
        (lambda x: x.neg_(), "changed its input x"),
        (lambda x: -x.cpu(), "has the device cpu"),
    ],
)
def test_the_guards_hold(kernel, complaint):
    assert complaint in str(failure_of(kernel, lambda x: -x, (randn(4096)[::2],)))


def test_a_variant_does_not_cost_the_gpu_through_the_reference():
    offset = torch.tensor(3).to("cuda")

    def reference(table, positions):
        return table[positions + offset]

    args = (randn(31, 6), torch.tensor([0, 3, 4, 9, 20]).to("cuda"))
    passes(lambda table, positions: table.index_select(0, positions + 3), reference, args, cases=15)
    torch.cuda.synchronize()


def test_isolate_is_refused():
    assert "cannot use a GPU" in error_of(torch.neg, torch.neg, (randn(3),), isolate=True)


BREAKING = """
import opvet, torch
x = torch.randn(3, 20).to("cuda")
try:
    opvet.check(lambda x: -x[torch.arange(len(x)).to("cuda") + 1000 * (x.shape[-1] > 40)], lambda x: -x, (x,), cases=15)
except opvet.Mismatch as mismatch:
    print(len(mismatch.report.findings), mismatch.report.findings[0].args[0].shape[-1] > 40, mismatch)
"""


def test_a_kernel_that_breaks_the_gpu_is_one_finding(tmp_path):
    done = python(tmp_path, "-c", "import mock_gpu\n" * IS_MOCK + BREAKING)
    assert done.stdout.startswith("1 True") and "device-side assert" in done.stdout, done.stdout + done.stderr


def test_a_convolution_keeps_its_trace_and_half_precision_fails():
    args = (randn(2, 16, 9, 10), randn(8, 16, 3, 3))
    assert is_traced(passes(lambda x, w: F.conv2d(x.double(), w.double()).float(), F.conv2d, args))
    failure_of(lambda x, w: F.conv2d(x.half().float(), w.half().float()), F.conv2d, args)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: F.dropout(x, 0.25),
        lambda x: F.rms_norm(x, x.shape[-1:]),
        lambda x: F.layer_norm(x, x.shape[-1:]),
        lambda x: F.scaled_dot_product_attention(x, 2 * x, x.sin()),
    ],
    ids=["dropout", "rms_norm", "layer_norm", "attention"],
)
def test_pytorchs_own_ops_keep_their_traces(function):
    args = (randn(2, 3, 9, 16),)
    assert is_traced(passes(function, function, args))
    failure_of(lambda x: function(x) * 1.01, function, args)


def test_a_module_keeps_its_statistics():
    reference, args = torch.nn.BatchNorm1d(24), (randn(6, 24),)
    reference._apply(lambda tensor: tensor.to("cuda"))
    candidate = torch.nn.BatchNorm1d(24)._apply(lambda tensor: tensor.to("cuda"))
    passes(candidate, reference, args, check=package.check_module)
    candidate.momentum = 0.2
    failure_of(candidate, reference, args, check=package.check_module)
    assert not reference.running_mean.any()


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_a_triton_kernel_passes_and_one_that_stops_at_a_block_fails(dtype):
    from triton_squares import square

    args = (randn(8, 200, dtype=getattr(torch, dtype)),)
    passes(square, torch.square, args, cases=20)
    assert "is over 256" in str(failure_of(lambda x: square(x, 256), torch.square, args, cases=20))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_long_products_and_attention_pass_under_the_arithmetic_of_the_gpu(dtype):
    def product(a, b):
        return a.float() @ b.float()

    args = (randn(16, 4096, dtype=dtype).abs(), randn(4096, 32, dtype=dtype).abs())
    passes(torch.matmul, lambda a, b: product(a, b).to(dtype), args, contract={"partial_sums": 16})
    passes(lambda a, b: product(a, b) * (1 - 3e-5), product, args)
    failure_of(lambda a, b: product(a, b) * (1 - 3e-5), product, args, contract={"arithmetic": "ieee"})

    def written_out(q, k, v):
        return ((q.float() @ k.float().mT / 8).softmax(-1) @ v.float()).to(dtype)

    args = [randn(1, 2, 96 + i, 64, dtype=dtype)[:, :, :96].contiguous().requires_grad_() for i in range(3)]
    passes(lambda q, k, v: F.scaled_dot_product_attention(q, k, v), written_out, args)
