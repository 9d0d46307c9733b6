"""`opvet kernelbench` on problems in KernelBench's form."""

import shlex

import pytest
from exploring import distinct_failures
from kernel_files import needs

pytestmark = needs("torch")

PROBLEM = """
import torch

class Model(torch.nn.Module):
    def __init__(self, in_features, out_features):
        super().__init__()
        self.linear = torch.nn.Linear(in_features, out_features)
        self.scale = torch.nn.Parameter(torch.ones(out_features))

    def forward(self, x):
        return {}

batch_size = 40
in_features = out_features = 50

def get_inputs(): return [torch.rand(batch_size, in_features)]
def get_init_inputs(): return [in_features, out_features]
"""
RIGHT = "self.linear(torch.relu(x)) * self.scale"
HELPERS = """
kept = {}
class Lazy(torch.Tensor): pass
def decline(): raise NotImplementedError("todo")
"""


def files(opvet, candidate, problem=RIGHT, batch=40, width=50):
    sized = PROBLEM.replace("40", str(batch)).replace("= 50", f"= {width}")
    source = sized.format(candidate).replace("Model", "ModelNew").replace("self.linear", "self.gemm")
    opvet.write("my candidate.py", source + HELPERS)
    return "kernelbench", opvet.write("problem.py", sized.format(problem)).name, "my candidate.py", "--cases", 4


def test_a_right_candidate_passes_at_smaller_sizes_with_other_names(opvet):
    report = opvet.report(*files(opvet, RIGHT, batch=10**8, width=16384), status=0)
    assert {result["status"] for result in report["results"]} == {"passed"}
    assert "never reached: the problem's own shape (batch_size=100000000, in_features=16384," in str(report["notes"])
    assert "nor any with batch_size=100000000; --full-size" in str(report["notes"])
    assert all("traced" in result["checks"][0]["source"] for result in report["results"])
    assert "depend" not in str(report["notes"])


# On the problem's own inputs and parameters, each of these gives the right result or nearly so.
@pytest.mark.parametrize(
    "candidate",
    [
        "self.linear(torch.relu(x).half().float()) * self.scale",
        "self.linear(x) * self.scale",
        "self.linear(torch.relu(x))",
        "self.linear(torch.relu(x) * (torch.arange(x.shape[-1]) < x.shape[-1] // 4 * 4)) * self.scale",
        f"kept.setdefault(x.shape, {RIGHT})",
        f"vars(self).setdefault(str(x.shape), {RIGHT})",
        f"({RIGHT}).as_subclass(Lazy)",
    ],
    ids=["half inside", "no relu", "ignored parameter", "dropped tail", "cached", "cached in it", "subclass"],
)
def test_what_gets_through_a_fixed_tolerance_is_caught(opvet, candidate):
    failure = distinct_failures(opvet.report(*files(opvet, candidate), status=1))[0]
    assert shlex.split(failure["rerun"]) == ["opvet", "kernelbench", "problem.py", "my candidate.py", "--cases", "4"]


def test_it_says_when_the_output_ignores_the_input(opvet):
    constant = "torch.softmax(self.linear(x).sum(1, keepdim=True), 1)"
    assert "output does not depend on its input" in opvet(*files(opvet, constant, constant), status=0).stdout


def test_sizes_that_must_be_equal_change_together(opvet):
    residual = "self.linear(x) + x"
    output = opvet(*files(opvet, residual, residual, batch=5, width=300), status=0).stdout
    assert "own: batch_size=5, in_features=300, out_features=300" in output and "in_features=128" in output
    assert "own shape" not in output


def test_full_size_keeps_the_sizes(opvet):
    words = files(opvet, f"{RIGHT} * (x.shape == (40, 50))")
    assert "never reached" not in opvet(*words, "--full-size", status=0).stdout


def test_bad_input_gets_an_error_that_names_it(opvet):
    words = files(opvet, RIGHT)
    assert "absent.py: there is no such file" in opvet("kernelbench", "problem.py", "absent.py", status=2).stderr
    assert "defines no Model; the problem comes first" in opvet(words[0], words[2], words[1], status=2).stderr
    source = (opvet.folder / words[2]).read_text()
    opvet.write(words[2], source.replace("ones(out_features)", "ones(1)"))
    assert "ModelNew has no parameter for Model's scale" in opvet(*words, status=2).stderr


@pytest.mark.parametrize(
    "wrong",
    ["x.shape[1] == 1000", "self.scale.numel() == 1000", "x.shape[1] % 128 == 0 and len(x) % 128 == 0"],
    ids=["own input width", "own output width", "whole tiles"],
)
def test_a_fault_at_the_own_or_at_aligned_sizes_is_caught_by_one_case(opvet, wrong):
    words = files(opvet, f"{RIGHT} * (not ({wrong}))", batch=130, width=1000)
    failures = distinct_failures(opvet.report(*words[:-1], 1, status=1))
    assert all(failure["case"].startswith(("own", "aligned")) for failure in failures)


@pytest.mark.parametrize(
    "declined, message",
    [("x.shape[1] == 50", "no verdict at batch_size=40, in_features=50"), ("x.shape[1] % 2", "cases have a verdict")],
    ids=["own sizes", "most cases"],
)
def test_a_candidate_that_declines_cases_gets_no_pass(opvet, declined, message):
    words = files(opvet, f"decline() if {declined} else {RIGHT}")
    complaint = opvet(*words, status=2).stderr
    assert message in complaint and "todo" in complaint


@pytest.mark.parametrize("fill, status", [("-torch.inf", 0), ("-3e38", 1), ("torch.inf", 1)])
def test_infinities_of_a_mask_are_compared(opvet, fill, status):
    masked = "self.linear(x).masked_fill(x[:, :1] < 0, {})"
    opvet(*files(opvet, masked.format(fill), masked.format("-torch.inf")), status=status)


def test_a_problem_without_an_answer_gives_no_pass(opvet):
    lost = "self.linear(x) * (torch.nan if x.shape[1] == 50 else 1)"
    assert "no verdict at" in opvet(*files(opvet, lost, lost), status=2).stderr


CONVOLUTION = """
import torch
from torch import nn

class Model(nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.conv = nn.Conv2d(channels, channels, 3)
        self.norm = nn.BatchNorm2d(channels).eval()
        self.shift = nn.Parameter(torch.randn(channels, 1, 1))

    def forward(self, x):
        return self.norm(self.conv(x)) + self.shift

channels = 12

def get_inputs(): return [torch.rand(2, channels, 6, 7)]
def get_init_inputs(): return [channels]
"""
FOLD = """
@torch.no_grad()
def fold(conv, norm, shift):
    scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
    conv.weight.mul_(scale.view(-1, 1, 1, 1))
    conv.bias.sub_(norm.running_mean).mul_(scale).add_(norm.bias + shift.flatten())
    norm.reset_parameters()
"""
FOLDING = {
    "in init": """
class ModelNew(Model):
    def __init__(self, channels):
        super().__init__(channels)
        fold(self.conv, self.norm, self.shift)

    def forward(self, x): return self.conv(x)
""",
    "and dropping": """
class ModelNew(nn.Module):
    def __init__(self, channels):
        super().__init__()
        conv = nn.Conv2d(channels, channels, 3)
        fold(conv, nn.BatchNorm2d(channels), torch.randn(channels))
        self.taps, self.offsets = conv.weight.detach().permute(2, 3, 1, 0).contiguous(), conv.bias.tolist()

    def forward(self, x): return nn.functional.conv2d(x, self.taps.permute(3, 2, 0, 1), torch.tensor(self.offsets))
""",
    "lazily": """
class ModelNew(Model):
    is_folded = False

    def forward(self, x):
        if not self.is_folded:
            fold(self.conv, self.norm, self.shift)
            self.is_folded = True
        return self.conv(x)
""",
}


def convolution_files(opvet, addition):
    opvet.write("problem.py", CONVOLUTION)
    opvet.write("candidate.py", CONVOLUTION + addition)
    return "kernelbench", "problem.py", "candidate.py", "--cases", 6


@pytest.mark.parametrize("way", FOLDING)
def test_a_candidate_may_fold_its_parameters_once_but_not_ignore_one(opvet, way):
    opvet(*convolution_files(opvet, FOLD + FOLDING[way]), status=0)
    opvet(*convolution_files(opvet, FOLD.replace("norm.bias + ", "") + FOLDING[way]), status=1)


def test_parameters_take_both_signs(opvet):
    words = convolution_files(opvet, FOLD.replace("norm.weight", "norm.weight.abs()") + FOLDING["in init"])
    opvet(*words[:-1], 30, status=1)


def test_layers_that_are_copies_of_each_other_get_their_own_values(opvet):
    copied = "import copy\n" + PROBLEM.replace("self.scale =", "self.again = copy.deepcopy(self.linear); self.scale =")
    opvet.write("problem.py", copied.format("self.linear(x) + 2 * self.again(x)"))
    for result, status in ("self.linear(x) + 2 * self.twin(x)", 0), ("3 * self.linear(x)", 1):
        opvet.write("candidate.py", copied.format(result).replace("Model", "ModelNew").replace("again", "twin"))
        opvet("kernelbench", "problem.py", "candidate.py", "--cases", 1, status=status)


KEPT_CONVOLUTION = """
def to_tf32(x):
    return ((x.contiguous().view(torch.int32) + 0x1000) & -0x2000).view(torch.float32)

class ModelNew(Model):
    def forward(self, x):
        if torch.backends.cudnn.conv.fp32_precision == "tf32":  # as cuDNN does
            x = to_tf32(x)
        return super().forward({})
"""


@pytest.mark.parametrize("operand, status", [("x", 0), ("x.half().float()", 1)])
def test_the_default_of_cudnn_is_no_fault_but_float16_is(opvet, operand, status):
    opvet(*convolution_files(opvet, KEPT_CONVOLUTION.format(operand)), status=status)
