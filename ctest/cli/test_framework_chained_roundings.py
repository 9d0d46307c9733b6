"""Open roundings that feed further ones, as in a model with int8 activations, have outcomes that are seldom drawn."""

import pytest
from checking import failure_of, passes

torch = pytest.importorskip("torch")

STEP = 0.03
GENERATOR = torch.Generator().manual_seed(0)
WEIGHTS = torch.randn(3, 32, 32, generator=GENERATOR) / 5
ORDINARY = torch.randn(128, 32, generator=GENERATOR)
ROUNDINGS = {"int8": torch.round, "float8": lambda codes: codes.to(torch.float8_e4m3fn).float()}


def model(x, rounded=torch.round, first=None):
    x = (first or rounded)(x / STEP) * STEP
    for weights in WEIGHTS:
        x = rounded((x @ weights).relu() / STEP) * STEP
    return x


def with_ties(count):
    """The first row has none. From 8 to 16, float8 too has just the whole numbers."""
    x = ORDINARY.clone()
    x[1:, :count] = x[1:, :count].sign() * ((x[1:, :count] * 100).floor() % 7 + 8.5) * STEP
    return (x,)


@pytest.mark.parametrize(("name", "ties"), [("int8", 5), ("int8", 32), ("float8", 32)])
def test_the_ties_of_the_first_layer_may_go_any_way(name, ties):
    rounded = ROUNDINGS[name]
    nudges = 1 + 2e-7 * torch.randn(ORDINARY.shape, generator=torch.Generator().manual_seed(1)).sign()
    passes(
        lambda x: model(x, rounded, lambda codes: rounded(codes * nudges)), lambda x: model(x, rounded), with_ties(ties)
    )


@pytest.mark.parametrize(("row", "codes"), [(0, 1), (1, 20)])
def test_ties_excuse_no_code_in_another_row_and_no_large_error(row, codes):
    def kernel(x):
        y = model(x)
        y[row, 7] += codes * STEP
        return y

    failure_of(kernel, lambda x: model(x), with_ties(5))


def test_ties_do_not_excuse_a_layer_that_truncates():
    failure_of(lambda x: model(x, first=torch.trunc), lambda x: model(x), with_ties(32))


def test_ties_do_not_excuse_more_rare_codes_than_a_right_kernel_has():
    def coarse_layer(x, offset=0.0):
        return ((x / STEP).round() @ WEIGHTS[0] / 8 + offset).round()

    x = (with_ties(32)[0][1:],)
    passes(lambda x: coarse_layer(x), lambda x: coarse_layer(x), x)
    failure_of(lambda x: coarse_layer(x, 0.2), lambda x: coarse_layer(x), x)
