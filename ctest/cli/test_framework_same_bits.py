"""The promises `reproducible` and `batch_invariant`."""

import itertools

import numpy as np
import pytest
from checking import error_of, failure_of, passes

torch = pytest.importorskip("torch")
INVARIANT, REPRODUCIBLE = {"batch_invariant": True}, {"reproducible": True}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def in_parts(x, parts):
    total = torch.zeros(x.shape[:-1])
    for part in x.tensor_split(parts, -1):
        total = total + part.cumsum(-1)[..., -1]
    return total


def row_sums(x):
    return x.sum(-1)


DEPENDENT = {
    "few rows": lambda x: in_parts(x, 8 if x.shape[:-1].numel() < 8 else 2),
    "many rows": lambda x: in_parts(x, 8 if x.shape[:-1].numel() > 256 else 2),
    "positions": lambda x: in_parts(x, 8 if x.shape[1] == 1 else 2),
    "place": lambda x: torch.stack([in_parts(row, 2 + i % 2) for i, row in enumerate(x)]),
    "other rows": lambda x: in_parts(x / x.abs().max(), 2) * x.abs().max(),
}


@pytest.mark.parametrize("name", DEPENDENT)
def test_bits_that_depend_on_the_batch_fail_only_under_the_promise(name):
    args = (torch.randn(6, 5, 300),)
    passes(DEPENDENT[name], row_sums, args, contract=REPRODUCIBLE)
    assert "batch_dependent" in str(failure_of(DEPENDENT[name], row_sums, args, contract=INVARIANT))


def linear(x, w, parts=2):
    return in_parts(x[..., None, :] * w, parts)


@pytest.mark.parametrize("rows", [1, 7, 12])
def test_the_rows_of_a_weight_and_the_features_are_not_the_batch(rows):
    args = torch.randn(rows, 64), torch.randn(12, 64)
    passes(lambda x, w: linear(x, w, 2 + len(w) % 5), torch.nn.functional.linear, args, contract=INVARIANT)
    failure_of(lambda x, w: linear(x, w, 2 + len(x) % 5), torch.nn.functional.linear, args, contract=INVARIANT)


def test_the_trace_finds_a_batch_that_is_not_the_first_axis():
    def reference(x):
        return x.sum(-1).cumsum(0)

    args = (torch.randn(5, 6, 100),)
    passes(lambda x: in_parts(x, 2 + len(x) % 3).cumsum(0), reference, args, contract=INVARIANT)
    assert "axis 1" in str(
        failure_of(lambda x: in_parts(x, 2 + x.shape[1] % 4).cumsum(0), reference, args, contract=INVARIANT)
    )


def test_a_gather_and_a_measured_reference_have_their_first_axis_as_the_batch():
    def picked(x, labels, sums=row_sums):
        return sums(x).gather(1, labels[:, None])

    args = torch.randn(6, 5, 300), torch.randint(5, (6,))
    passes(lambda x, labels: picked(x, labels, lambda x: in_parts(x, 3)), picked, args, contract=INVARIANT)
    failure_of(lambda x, labels: picked(x, labels, DEPENDENT["few rows"]), picked, args, contract=INVARIANT)
    failure_of(
        lambda x: DEPENDENT["few rows"](torch.tensor(x)).numpy(),
        row_sums,
        (np.array(args[0].tolist(), "f"),),
        contract=INVARIANT,
    )


@pytest.mark.parametrize("function", [lambda x: x.sum(), lambda x: x.sum(-1).softmax(0)])
def test_a_promise_that_cannot_be_checked_is_no_pass(function):
    assert "batch_invariant: no axis" in error_of(function, function, (torch.randn(6, 30),), contract=INVARIANT)


def test_the_rows_stay_within_the_promised_sizes():
    def kernel(x):
        return in_parts(x, 2 + len(x) % 4)

    passes(kernel, row_sums, (torch.randn(8, 300),), contract={**INVARIANT, "sizes": {"x.0": {"multiple_of": 4}}})


def test_the_variants_of_an_invariant_kernel_pass():
    def kernel(x):
        return x.contiguous().cumsum(-1)[..., -1:].sum(-1)

    passes(kernel, row_sums, (torch.randn(6, 5, 30),), cases=20, contract={**INVARIANT, **REPRODUCIBLE})


@pytest.mark.parametrize("shape", [(60, 300), (4096, 512)])
def test_bits_that_change_from_call_to_call_fail_only_under_the_promise(shape):
    calls = itertools.count()

    def kernel(x):
        return in_parts(x, 2 + next(calls) % 2)

    passes(kernel, row_sums, (torch.randn(shape),))
    assert "irreproducible" in str(failure_of(kernel, row_sums, (torch.randn(shape),), contract=REPRODUCIBLE))


def test_a_gradient_must_be_reproducible_too():
    calls = itertools.count()

    class Repeat(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: x[:, None].repeat(1, 300))
        backward = staticmethod(lambda ctx, d_out: in_parts(d_out, 2 + next(calls) % 2))

    args = (torch.randn(20, requires_grad=True),)
    passes(Repeat.apply, lambda x: x[:, None].repeat(1, 300), args)
    assert "irreproducible" in str(
        failure_of(Repeat.apply, lambda x: x[:, None].repeat(1, 300), args, contract=REPRODUCIBLE)
    )


def test_wide_integers_must_repeat_in_all_their_bits():
    calls = itertools.count()
    x = torch.full((3,), 2**60)
    failure = failure_of(lambda x: x + (next(calls) > 4), torch.clone, (x,), contract=REPRODUCIBLE)
    assert "the same call gave other bits" in str(failure) and f"is {2**60 + 1} and not {2**60}" in str(failure)
