"""A long product may leave the range in the kernel's order. Nothing else excuses an infinity or a NaN."""

import pytest
from checking import failure_of, passes

torch = pytest.importorskip("torch")


def draw(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(0))


def product(x):
    return x.prod(-1)


def in_lanes(x):
    return x.unflatten(-1, (-1, 8)).cumprod(-2)[..., -1, :].prod(-1)


def backwards(x):
    return x.flip(-1).prod(-1)


WIDE = (1.5 * draw(256, 600)).exp()[90:200]


@pytest.mark.parametrize("kernel", [product, in_lanes, backwards])
def test_a_product_and_its_gradient_may_leave_the_range_in_another_order(kernel):
    passes(kernel, product, (WIDE.clone().requires_grad_(),))
    failure_of(lambda x: 1.001 * kernel(x), product, (WIDE,))


@pytest.mark.parametrize("dtype", [torch.float32, torch.complex64])
@pytest.mark.parametrize("factors", [(2, 0.5), (2, 1, 0.5, 1), (0.5, 1, 1, 2)])
def test_a_lane_may_overflow_or_underflow_though_the_product_is_one(factors, dtype):
    x = torch.ones(3, 1200, dtype=dtype)
    x[0] = torch.tensor(factors).repeat(1200 // len(factors))
    assert in_lanes(x)[0] != 1
    passes(in_lanes, product, (x,))


def test_no_kernel_gathers_all_the_large_factors_of_a_long_row():
    x = (0.1 * draw(4, 4000)).exp()
    assert product(x.clamp(min=1)).isinf().all()
    failure_of(lambda x: product(x).index_fill(0, torch.tensor(1), torch.nan), product, (x,))


@pytest.mark.parametrize("planted", [torch.inf, torch.nan])
@pytest.mark.parametrize(
    ("reference", "shape", "domain"), [(product, (64, 20), (1.5, 2)), (lambda x: (x * x).exp(), (8, 50), (-9, 9))]
)
def test_a_huge_result_excuses_no_infinity_or_nan(reference, shape, domain, planted):
    def kernel(x):
        return torch.where(reference(x) > 1e30, planted, reference(x))

    x = 1.5 + draw(*shape).sigmoid() / 2
    failure = failure_of(kernel, reference, (x,), cases=30, domains={0: domain})
    assert failure.report.findings[0].result["kind"] == "wrong"
