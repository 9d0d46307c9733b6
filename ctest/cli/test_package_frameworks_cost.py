"""What `opvet.check` spends to keep its variants affordable."""

import pytest
from checking import passes

torch = pytest.importorskip("torch")

CASES = 30
STEPS_OF_LADDER = 7


def test_a_reference_of_linear_cost_is_not_metered_for_each_variant():
    watched = []

    def reference(x):
        watched.append(torch._C._len_torch_dispatch_stack() > 0)
        return x.tanh()

    report = passes(torch.tanh, reference, (torch.randn(7, requires_grad=True),), cases=CASES)
    traces_of_verdicts = len(report.results)
    assert traces_of_verdicts <= sum(watched) < traces_of_verdicts + 2 * STEPS_OF_LADDER + CASES // 2


def test_a_flag_that_makes_the_cost_quadratic_gets_no_long_axis():
    lengths = {False: [], True: []}

    def reference(x, pairs):
        return (x[..., None] * x[..., None, :]).sum(-1) if pairs else x * x

    def kernel(x, pairs):
        lengths[pairs].append(x.shape[-1])
        return x * x.sum(-1, keepdim=True) if pairs else x * x

    torch.manual_seed(0)
    passes(kernel, reference, (torch.rand(7), False), cases=CASES, contract={"finite": True, "max_abs": 1e4})
    assert max(lengths[True]) < 8000 < max(lengths[False])
