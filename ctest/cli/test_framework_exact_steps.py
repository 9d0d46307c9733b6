"""A tie after exact steps is decided, and one after a step that may round is open."""

import pytest
from checking import failure_of, is_traced, passes

torch = pytest.importorskip("torch")
HALVES = torch.arange(-20, 20) + 0.5


def half_up(x):
    return (x + 0.5).floor()


EXACT = {
    "quotient": (lambda x, s: x / s, (HALVES / 4, torch.tensor([0.25]))),
    "product": (lambda x, s: x * s, (HALVES / 8, torch.full([40], 8.0))),
    "half types": (lambda x, s: (x / s).float(), (HALVES.half() / 4, torch.tensor([0.25]).half())),
    "zero point": (lambda x, s: x * 2 + s, (HALVES / 2, torch.tensor([3.0]))),
    "exp2": (lambda x, e: x * torch.exp2(e), (HALVES / 8, torch.tensor([3.0]))),
    "ldexp": (torch.ldexp, (HALVES / 8, torch.tensor([3]))),
    "block scale": (lambda x: x / torch.exp2(x.abs().amax().log2().floor() - 4), (HALVES * 4,)),
    "sum": (lambda x: x.sum(-1) / 2, (torch.arange(120.0).reshape(40, 3),)),
    "matmul": (lambda x, w: x.float() @ w.float() / 2, (torch.arange(120).reshape(40, 3).char(), torch.ones(3).char())),
}


@pytest.mark.parametrize("name", EXACT)
def test_a_tie_after_exact_steps_is_decided(name):
    steps, args = EXACT[name]
    assert is_traced(passes(lambda *x: steps(*x).round(), lambda *x: steps(*x).round(), args))
    failure_of(lambda *x: half_up(steps(*x)), lambda *x: steps(*x).round(), args)


@pytest.mark.parametrize(
    ("steps", "args"),
    [
        (lambda x, s: x / s, (HALVES * 3, torch.tensor([3.0]))),
        (lambda x, top: x * (127 / top), (torch.tensor([2.0, -2.0, 0.3]), torch.tensor([4.0]))),
        (lambda x: x.sqrt(), ((HALVES * HALVES),)),
    ],
)
def test_a_tie_after_a_step_that_a_kernel_may_round_is_open(steps, args):
    def toward_zero(x):
        return x.sign() * (x.abs() - 0.5).ceil()

    assert not toward_zero(steps(*args)).equal(steps(*args).round())
    passes(lambda *x: toward_zero(steps(*x)), lambda *x: steps(*x).round(), args)


def test_the_scale_of_a_block_is_decided_at_a_power_of_two():
    x = torch.tensor([0.25, 1, 3, 8, 100])
    failure_of(lambda x: x.log2().ceil() - 1, lambda x: x.log2().floor(), (x,))


def test_a_float8_tie_and_a_comparison_are_decided_too():
    x, scale = torch.tensor([17.0, 21, 25, 1.3]), torch.tensor([2.0])

    def code(x, scale):
        return (x / scale).to(torch.float8_e4m3fn)

    failure_of(lambda x, scale: code(x * 1.001, scale), code, (x, scale))
    failure_of(lambda x, scale: x / scale >= 8.5, lambda x, scale: x / scale > 8.5, (x, scale))


def test_a_long_sum_of_integers_shows_an_error_of_one():
    torch.manual_seed(0)
    args = [torch.randint(-40, 40, shape, dtype=torch.int8) for shape in ((8, 8192), (8192, 8))]

    def product(a, b):
        return a.float() @ b.float()

    passes(lambda a, b: (a.long() @ b.long()).float(), product, args)
    assert "8 of 64 entries" in str(failure_of(lambda a, b: product(a, b) + torch.eye(8), product, args))
