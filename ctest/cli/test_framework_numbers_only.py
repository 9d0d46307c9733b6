"""Calls without a tensor argument, and references that take a count out of a tensor."""

import math

import pytest
from checking import error_of, failure_of, is_traced, passes

torch = pytest.importorskip("torch")


def hann(length):
    return torch.sin(torch.arange(length) * (math.pi / length)) ** 2


def test_a_call_without_a_tensor_is_judged_by_its_trace():
    assert is_traced(passes(hann, lambda length: torch.hann_window(length), (33,)))
    failure_of(hann, lambda length: torch.hann_window(length, periodic=False), (33,))
    assert "neither an argument nor a result" in error_of(abs, abs, (3,))


def test_its_numbers_vary():
    def wrong_when_long(length):
        return hann(length) * (1.001 if length > 40 else 1)

    assert failure_of(wrong_when_long, hann, (32,), cases=10).report.findings[0].args[0] > 40


@pytest.mark.parametrize(
    "make",
    [
        lambda n: torch.hamming_window(n, False, 0.6, 0.4),
        lambda n: torch.blackman_window(n),
        lambda n: torch.bartlett_window(n, periodic=False),
        lambda n: torch.logspace(-2, 3, n, base=3),
    ],
)
def test_windows_and_powers_have_their_rounding_errors(make):
    assert is_traced(passes(make, make, (17,)))
    failure_of(lambda n: make(n) * 1.001, make, (17,))


def adam_step(foreach=False, skipped=0):
    from torch.optim.adam import adam

    def step(weight, gradient, mean, square, count):
        options = {"beta1": 0.9, "beta2": 0.99, "lr": 0.1, "weight_decay": 0.0, "eps": 1e-8}
        count.sub_(skipped)
        adam([weight], [gradient], [mean], [square], [], [count], foreach, amsgrad=False, maximize=False, **options)
        count.add_(skipped)

    return step


def test_an_optimiser_may_take_its_step_out_of_a_tensor():
    torch.manual_seed(0)
    arguments = (*torch.randn(3, 50).clone(), torch.rand(50), torch.tensor(3.0))
    assert is_traced(passes(adam_step(foreach=True), adam_step(), arguments))
    failure_of(adam_step(skipped=1), adam_step(), arguments)
