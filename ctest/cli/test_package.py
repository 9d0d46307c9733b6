"""`opvet.check` on NumPy functions: what it passes on, and what it gives back."""

import ctypes
import itertools
import os
import sys

import numpy as np
import opvet as package
import pytest
from checking import failure_of

X = np.random.default_rng(0).normal(size=(5, 12)).astype(np.float32)
W = np.linspace(-1, 2, 12, dtype=np.float32)
FACTOR = 2


def scaled(x, w):
    return x * w


def test_a_right_kernel_passes_on_its_arguments_and_on_as_many_variants_as_asked():
    report = package.check(lambda x, w: w * x, scaled, (X, W), cases=7)
    assert [result["status"] for result in report.results] == ["passed"] * 8
    assert {result["dtype"] for result in report.results} == {"float32"}


def test_the_package_has_the_version_of_the_program(opvet):
    assert f"opvet {package.__version__}\n" in opvet("--version", status=0).stdout


def test_a_fault_of_other_sizes_is_shrunk_to_arguments_that_show_it():
    def kernel(x, w):
        return x * w * (np.arange(len(w)) < 40)

    package.check(kernel, scaled, (X, W), cases=0)
    failure = failure_of(kernel, scaled, (X, W), cases=20)
    assert isinstance(failure, AssertionError)
    assert "is over 40" in str(failure)
    x, w = failure.report.findings[0].args
    assert (x.dtype, x.size, w.shape) == (np.float32, 41, (41,))
    assert not np.array_equal(kernel(x, w), scaled(x, w))


@pytest.mark.parametrize("x", [X.T, X[::-1, 1::3], np.broadcast_to(X[:, :1], (5, 7)), X.astype(np.float16)[:, 2:]])
def test_the_given_arguments_keep_their_dtypes_and_strides(x):
    def kernel(given, seen=(x.dtype, x.strides)):
        return -given * ((given.dtype, given.strides) != seen)

    assert failure_of(kernel, lambda x: -x, (x,), cases=0).report.findings[0].args[0] is x


def test_arguments_and_results_may_be_nested():
    def reference(pair, *, options):
        return {"sum": pair[0] + pair[1], "rest": [None, pair[0] * options["scale"]]}

    def kernel(pair, *, options, slip=0):
        return {"rest": (None, options["scale"] * pair[0] + slip), "sum": pair[1] + pair[0]}

    arguments = ([[X, W]], {"options": {"scale": 0.5}})
    package.check(kernel, reference, *arguments, cases=3)
    slipped = failure_of(lambda pair, options: kernel(pair, options=options, slip=1), reference, *arguments, cases=0)
    assert "output out.rest.1" in str(slipped)
    lacking = failure_of(lambda pair, options: pair[0], reference, *arguments, cases=0)
    assert "it returned out, and the reference returns out.sum, out.rest.1" in str(lacking)


def test_the_reference_may_be_an_op_of_the_catalogue():
    package.check(lambda x, axis: np.cumsum(x, axis), "cumsum", (X, 0), cases=5, contract={"finite": True})
    failure_of(lambda x, axis: np.cumsum(x, axis), "cumsum", (X,), {"axis": 0}, cases=0, contract={"max_ulp": 0.01})
    failure_of(lambda x, axis: np.cumsum(x, -1), "cumsum", (X,), {"axis": 0}, cases=0)


def test_a_kernel_may_have_the_name_of_an_op_that_it_is_not():
    def softmax(x, w):
        return x * w

    package.check(softmax, scaled, (X, W), cases=1)


def test_shapes_and_dims_bound_the_variants():
    def kernel(x, w, half):
        assert x.shape[1] == 2 * half == len(w) and half % 3 == 0 and half <= 30
        return x * w * (half < 20)

    arguments = (kernel, lambda x, w, half: x * w, (X, W, 6))
    shapes = [["N", "2*H"], ["2*H"], "H"]
    package.check(*arguments, shapes=shapes, dims={"H": {"multiple_of": 3, "max": 18}}, cases=12)
    failure = failure_of(*arguments, shapes=shapes, dims={"H": {"multiple_of": 3, "max": 30}}, cases=30)
    assert failure.report.findings[0].args[2] == 21


def test_an_argument_that_both_update_is_compared():
    def step(x, w, rate=0.5):
        x -= np.float32(rate) * w

    package.check(lambda x, w: step(x, w), step, (X, W), mutates=[0], cases=3)
    assert "x.updated" in str(failure_of(lambda x, w: step(x, w, 0.51), step, (X, W), mutates=[0], cases=0))
    overwriting = failure_of(lambda x, w: np.multiply(x, w, out=x), scaled, (X, W), cases=0)
    assert "name it in `mutates`" in str(overwriting)


def test_the_code_runs_as_it_is_now(monkeypatch):
    def kernel(x):
        return x * FACTOR

    package.check(kernel, lambda x: x + x, (X,), cases=0)
    monkeypatch.setattr(sys.modules[__name__], "FACTOR", 3)
    failure_of(kernel, lambda x: x + x, (X,), cases=0)
    monkeypatch.setenv("PLANTED", "2")
    package.check(lambda x: x * int(os.environ["PLANTED"]), lambda x: x + x, (X,), cases=0)


def test_an_update_of_the_reference_is_compared_without_mutates():
    def reference(x, cache):
        cache[...] = x
        return 2 * x

    package.check(reference, reference, (X, np.zeros_like(X)), cases=3)
    assert "cache.updated" in str(failure_of(lambda x, cache: 2 * x, reference, (X, np.zeros_like(X)), cases=0))


@pytest.mark.parametrize("count", [1, 2])
def test_a_later_call_may_not_overwrite_a_result(count):
    buffers = itertools.cycle([np.empty_like(X) for _ in range(count)])
    package.check(lambda x: np.negative(x, out=next(buffers)).copy(), "neg", (X,), cases=0)
    failure = failure_of(lambda x: np.negative(x, out=next(buffers)), "neg", (X,), cases=0)
    assert "overwrote the out of an earlier call" in str(failure)


def test_no_verdict_on_the_given_arguments_is_an_error_however_many_variants_pass():
    def kernel(x, w):
        if len(w) > 10:
            raise NotImplementedError("too wide")
        return x * w

    with pytest.raises(package.Error, match="nothing was verified on the given arguments: kernel: too wide"):
        package.check(kernel, scaled, (X, W), cases=20)


def test_views_of_one_array_stay_so_and_a_read_only_one_stays_so():
    def kernel(x, y):
        return (x + y) * (np.shares_memory(x, y) and not y.flags.writeable)

    package.check(kernel, np.add, (X[1:], np.broadcast_to(X[:-1], (4, 12))), cases=0)
    failure_of(kernel, np.add, (X[1:], X[:-1]), cases=0)


@pytest.mark.filterwarnings("error")
def test_variants_raise_no_warning():
    with np.errstate(all="raise"):
        report = package.check(lambda x: x * x, np.square, (X,), cases=30)
    assert "refused" not in report.text


@pytest.mark.parametrize(
    ("arguments", "options", "complaint"),
    [
        ((scaled, scaled, (X, np.ma.array(W))), {}, "the argument w is a MaskedArray"),
        ((scaled, scaled, (X, W.astype(">f4"))), {}, "the argument w is not aligned, or not in this machine's"),
        ((scaled, scaled, (X, W)), {"mutates": 0}, "mutates is a list; write [0]"),
        ((scaled, scaled, (X, W.astype(object))), {}, "the argument w has the dtype object"),
        ((scaled, scaled, X), {}, "write (x,) for one tensor"),
        ((scaled, X, (X, W)), {}, "the reference is a ndarray, which cannot be called"),
        ((scaled, "sofmax", (X,)), {}, "the catalogue has no op 'sofmax'"),
        ((scaled, "softmax", (X,), {"dim": 0}), {}, 'softmax has no attribute "dim"'),
        ((scaled, scaled, (X, X.T)), {}, "the reference scaled raised ValueError"),
        ((scaled, scaled, (X, W)), {"contract": {"finit": True}}, 'contract/finit: unknown key "finit"'),
        ((scaled, scaled, (X, W)), {"contract": {"max_abs": 1e-3}, "cases": 0}, "nothing was verified"),
        ((scaled, scaled, (X, W)), {"shapes": [["N", "D"], ["N"]]}, "N is 5, but w has 12 there"),
        ((scaled, scaled, (X, W)), {"shapes": [["N", "A*B"], None]}, "the arguments give A no size"),
        ((scaled, scaled, (X, W)), {"mutates": [2]}, "mutates: there is no argument 2"),
        ((scaled, scaled, (X, W)), {"seed": -1}, "seed must be"),
    ],
)
def test_bad_input_gets_an_error_that_names_it(arguments, options, complaint):
    with pytest.raises(package.Error) as raised:
        package.check(*arguments, **options)
    assert complaint in str(raised.value)


@pytest.mark.parametrize("length", [50, 50_000, 5_000_000])
@pytest.mark.parametrize(
    ("place", "words"), [(-1, "before the start"), (7, "changed its input x"), (None, "past the end")]
)
def test_a_write_beside_or_into_an_input_of_any_size_is_found(length, place, words):
    def kernel(x):
        result = -x
        with_neighbours = np.ctypeslib.as_array((ctypes.c_float * (length + 2)).from_address(x.ctypes.data - 4))
        with_neighbours[1 + (length if place is None else place)] = 3
        return result

    assert words in str(failure_of(kernel, np.negative, (np.ones(length, np.float32),), checks=["output"]))
