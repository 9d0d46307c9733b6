"""A kernel with random numbers of its own is judged by its distribution."""

import numpy as np
import pytest
from checking import failure_of, passes

X = np.random.default_rng(0).standard_normal((8, 32), dtype="float32")
LOGITS = 2 * X[:, :20].copy()


def uniform(*shape):
    """Other numbers than the reference's, which follow from opvet's seed."""
    return np.random.default_rng(np.random.randint(2**31)).random(shape, dtype="float32")


def plain_dropout(x):
    return x * (np.random.rand(*x.shape) >= 0.1) / np.float32(0.9)


def dropout(x, p=0.1, scale=1 / 0.9, numbers=None):
    return np.where((uniform(*x.shape) if numbers is None else numbers) >= p, x * np.float32(scale), 0)


def softmax(logits):
    powers = np.exp(logits - logits.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def inverse_cdf(weights, numbers):
    sums = weights.cumsum(-1)
    return (sums <= numbers * sums[:, -1:]).sum(-1)


def plain_sampler(logits):
    return inverse_cdf(softmax(logits), np.random.rand(len(logits), 1))


def gumbel(logits, temperature=1):
    return (logits / temperature - np.log(-np.log(uniform(*logits.shape) + 1e-30))).argmax(-1)


def nucleus(logits, p=0.8, ties=1):
    """`ties` says whether the first or the last of equal logits comes first."""
    order = np.argsort(-logits[:, ::ties], -1, kind="stable")
    ranked = np.take_along_axis(softmax(logits[:, ::ties]), order, -1)
    is_kept = np.empty(logits.shape, bool)
    np.put_along_axis(is_kept, order, ranked.cumsum(-1) - ranked < p, -1)
    return np.where(is_kept[:, ::ties], logits, -np.inf)


def plain_top_p(logits):
    return plain_sampler(nucleus(logits))


def plain_noise(x):
    return x + np.float32(0.1) * np.random.randn(*x.shape).astype("float32")


def noise(x, deviation=0.1):
    return x + deviation * np.sqrt(-2 * np.log1p(-uniform(*x.shape))) * np.cos(2 * np.pi * uniform(*x.shape))


def rounded(x, numbers):
    """To float16, away from zero with the probability that the lost bits give."""
    return ((x.view("u4") + (numbers * 8192).astype("u4")) >> 13 << 13).view("f4").astype("f2")


def plain_rounding(x):
    return rounded(x, np.random.rand(*x.shape))


MASKED = np.where(np.arange(20) == 7, -np.inf, LOGITS).astype("float32")
RIGHT = {
    "dropout": (lambda x: dropout(x), plain_dropout, X),
    "multinomial": (lambda x: gumbel(x), plain_sampler, MASKED),
    "top-p with other ties": (lambda x: gumbel(nucleus(x, ties=-1)), plain_top_p, LOGITS.round()),
    "noise": (lambda x: noise(x), plain_noise, X),
    "rounding": (lambda x: rounded(x, uniform(*x.shape)), plain_rounding, X),
}
WRONG = {
    "rate": (lambda x: dropout(x, 0.11), plain_dropout, X, "% of the kernel's entries are 0"),
    "scale": (lambda x: dropout(x, scale=1), plain_dropout, X, "never gave, such as"),
    "scale by a hair": (lambda x: dropout(x, scale=1.1112), plain_dropout, X, "never gave, such as"),
    "one entry": (lambda x: dropout(x, np.where(x == X[5, 9], 0.3, 0.1)), plain_dropout, X, "entry [5, 9]"),
    "no dropout": (np.copy, plain_dropout, X, "the same result in every call"),
    "one mask for all rows": (lambda x: dropout(x, numbers=uniform(32)), plain_dropout, X, "along axis 0"),
    "one mask for all blocks": (
        lambda x: dropout(x, numbers=np.tile(uniform(128), 2)),
        plain_dropout,
        X.ravel(),
        "128 apart",
    ),
    "one mask for all calls": (
        lambda x: dropout(x, numbers=np.random.default_rng(1).random(x.shape)),
        plain_dropout,
        X,
        "the same result in every call",
    ),
    "outside top-p": (lambda x: gumbel(nucleus(x, 0.85)), plain_top_p, LOGITS, "never gave"),
    "masked token": (lambda x: gumbel(np.nan_to_num(x, neginf=2)), plain_sampler, MASKED, "never gave"),
    "next index": (lambda x: np.minimum(gumbel(x) + 1, 19), plain_sampler, LOGITS, "entry ["),
    "temperature": (lambda x: gumbel(x, 1.2), plain_sampler, LOGITS, "likely values too rarely"),
    "one number for all rows": (lambda x: inverse_cdf(softmax(x), uniform(1)), plain_sampler, LOGITS, "correlation"),
    "greedy": (lambda x: x.argmax(-1), plain_sampler, np.float32([[0, 0, 2.5, 0]]), "entry [0]"),
    "deviation": (lambda x: noise(x, 0.105), plain_noise, X, "spread 1.0"),
    "uniform noise": (lambda x: x + 0.12**0.5 * (uniform(*x.shape) - 0.5), plain_noise, X, "standard deviations"),
    "rare infinity": (
        lambda x: np.where(uniform(*x.shape) < 1e-3, np.inf, noise(x)),
        plain_noise,
        X,
        "are not finite",
    ),
    "nearest": (lambda x: x.astype("f2"), plain_rounding, X, "the same result in every call"),
    "biased rounding": (lambda x: rounded(x, 0.9 * uniform(*x.shape)), plain_rounding, X, "differs"),
}


@pytest.mark.parametrize("name", RIGHT)
def test_the_same_distribution_passes(name):
    kernel, reference, x = RIGHT[name]
    (check,) = passes(kernel, reference, (x,)).results[0]["checks"]
    assert check["status"] == "passed" and "distribution" in check["source"]


@pytest.mark.parametrize("name", WRONG)
def test_another_distribution_fails(name):
    kernel, reference, x, words = WRONG[name]
    message = str(failure_of(kernel, reference, (x,)))
    assert "its distribution differs" in message and words in message


def test_a_fault_of_one_shape_is_found_in_a_variant():
    def kernel(x):
        return dropout(x, scale=1 if x.shape[-1] % 2 else 1 / 0.9)

    assert failure_of(kernel, plain_dropout, (X,), cases=8).report.findings[0].args[0].shape[-1] % 2


def test_a_kernel_with_the_numbers_of_the_reference_is_judged_by_one_call():
    message = str(failure_of(lambda x: plain_noise(x) + np.float32(1e-4), plain_noise, (X,)))
    assert "entries differ" in message and "distribution" not in message


def test_a_kernel_that_is_random_where_the_reference_is_not():
    assert "distribution" not in str(failure_of(lambda x: noise(x, 1e-3), np.copy, (X,)))


def test_a_result_of_another_form():
    assert "has shape [8, 1]" in str(failure_of(lambda x: gumbel(x)[:, None], plain_sampler, (LOGITS,)))
    assert "as int32" in str(failure_of(lambda x: gumbel(x).astype("i4"), plain_sampler, (LOGITS,)))


def test_a_kernel_that_matches_one_call_by_luck_fails():
    np.random.seed(0)
    x = X[0, :3].copy()
    assert plain_dropout(x).all()
    assert "its distribution differs" in str(failure_of(lambda x: x / np.float32(0.9), plain_dropout, (x,)))
