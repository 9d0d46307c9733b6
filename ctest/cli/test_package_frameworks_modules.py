"""`opvet.check_module`: whose parameters and buffers each module gets, and what it leaves of them."""

import copy
import functools

import checking
import opvet as package
import pytest
from checking import checks_in, is_traced

torch = pytest.importorskip("torch")
nn = torch.nn
torch.manual_seed(0)
X = torch.randn(6, 24, requires_grad=True)

passes, failure_of, error_of = (
    functools.partial(function, check=package.check_module)
    for function in (checking.passes, checking.failure_of, checking.error_of)
)


class Norm(nn.Module):
    def __init__(self, width, uses="weight bias"):
        super().__init__()
        self.weight, self.bias = nn.Parameter(torch.ones(width)), nn.Parameter(torch.zeros(width))
        self.width, self.uses = width, uses

    def forward(self, x):
        weight = self.weight if "weight" in self.uses else self.weight.detach() + 0 * self.weight
        return torch.layer_norm(x, [self.width], weight, self.bias * ("bias" in self.uses))


def test_modules_share_random_parameters_whose_gradients_are_checked():
    report = passes(Norm(24), nn.LayerNorm(24), (X,), cases=4, contract={"max_abs": 1e4})
    assert {("grad", "self.weight"), ("grad", "self.bias")} <= checks_in(report)
    reference = nn.LayerNorm(24)
    ignoring = failure_of(Norm(24, "weight"), reference, (X.detach(),), checks=["output"])
    assert "output out" in str(ignoring) and ignoring.report.findings[0].parameters["bias"].any()
    assert "grad self.weight" in str(failure_of(Norm(24, "bias"), reference, (X,)))
    assert not reference.bias.any()
    assert "the reference lacks bias; weight is float32 [8] in the candidate" in error_of(Norm(8), nn.RMSNorm(24), (X,))


class Clipping(nn.Linear):
    def forward(self, x):
        return nn.functional.linear(x, self.weight.clamp(-5, 5), self.bias)


def test_the_references_own_parameters_come_first():
    reference = nn.Linear(24, 8).requires_grad_(False)
    passes(Clipping(24, 8), reference, (X,))
    reference.weight[0, 0] = 9
    failure = failure_of(Clipping(24, 8), reference, (X,))
    assert [result["status"] for result in failure.report.results] == ["failed", "passed"]
    assert failure.report.findings[0].parameters["weight"] is reference.weight


@pytest.mark.parametrize("start", ["an outlier", "zeros"])
def test_drawn_parameters_have_the_typical_scale(start):
    reference, sizes = nn.Linear(256, 64, bias=False).requires_grad_(False), []
    reference.weight[0, 0] = 50
    reference.weight.mul_(start != "zeros")
    candidate = copy.deepcopy(reference)
    candidate.register_forward_hook(lambda module, *_: sizes.append(module.weight.abs().max().item()))
    passes(candidate, reference, (torch.randn(4, 256),))
    assert 0.5 / 16 < sizes[-1] < 1.5 / 16


def test_running_statistics_are_drawn_too():
    reference = nn.BatchNorm1d(24).eval()
    passes(nn.BatchNorm1d(24).eval(), reference, (X,))
    ignoring = nn.BatchNorm1d(24).eval()
    ignoring.forward = lambda x: nn.functional.batch_norm(
        x, torch.zeros(24), ignoring.running_var, ignoring.weight, ignoring.bias
    )
    failure_of(ignoring, reference, (X,))


@pytest.mark.parametrize("momentum", [0.1, None])
def test_in_training_mode_running_statistics_are_compared_and_stay_as_they_were(momentum):
    reference, candidate = nn.BatchNorm1d(24, momentum=momentum), nn.BatchNorm1d(24, momentum=momentum)
    reference(X), reference(2 * X)
    before = repr([reference.state_dict(), candidate.state_dict()])
    assert is_traced(passes(candidate, reference, (X,)))
    assert repr([reference.state_dict(), candidate.state_dict()]) == before
    assert "self.running_var.updated" in str(failure_of(nn.BatchNorm1d(24, momentum=0.101), reference, (X,)))


class Masked(nn.Module):
    def __init__(self, diagonal=0, decay=0.9, name="average"):
        super().__init__()
        self.decay, self.name = decay, name
        self.register_buffer("mask", torch.ones(6, 24).tril(diagonal))
        self.register_buffer(name, torch.ones(()))

    def forward(self, x):
        setattr(self, self.name, getattr(self, self.name) * self.decay + x.detach().mean())
        self.last = x
        return x * self.mask


def test_other_buffers_are_each_modules_own_and_their_updates_are_compared():
    candidate = Masked()
    passes(candidate, Masked(), (X,))
    assert candidate.average == 1 and not hasattr(candidate, "last")
    assert "output out" in str(failure_of(Masked(diagonal=1), Masked(), (X,)))
    assert "self.average.updated" in str(failure_of(Masked(decay=0.8), Masked(), (X,)))
    assert "the candidate has no such buffer" in error_of(Masked(name="mean"), Masked(), (X,))


class Recomputing(nn.Linear):
    def forward(self, x):
        return torch.utils.checkpoint.checkpoint(lambda x: nn.Linear.forward(self, x).tanh(), x, use_reentrant=False)


def test_a_backward_that_calls_the_module_again_finds_the_same_parameters():
    pytest.importorskip("torch.utils.checkpoint")
    reference = nn.Linear(24, 5)
    reference.register_forward_hook(lambda module, args, out: out.tanh())
    passes(Recomputing(24, 5), reference, (X,))


def test_tied_scripted_and_frozen_parameters():
    def tied():
        model = nn.Sequential(nn.Linear(24, 24), nn.Tanh(), nn.Linear(24, 24))
        model[2].weight = model[0].weight
        return model

    passes(tied(), tied(), (X,))
    passes(torch.jit.script(nn.Linear(24, 5)), nn.Linear(24, 5), (X,))
    assert "grad self.weight" in str(failure_of(nn.Linear(24, 5).requires_grad_(False), nn.Linear(24, 5), (X,)))
