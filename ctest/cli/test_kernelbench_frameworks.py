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

batch_size = 4096
in_features = out_features = 16384

def get_inputs(): return [torch.rand(batch_size, in_features)]
def get_init_inputs(): return [in_features, out_features]
"""
RIGHT = "self.linear(torch.relu(x)) * self.scale"
HELPERS = """
kept = {}
class Lazy(torch.Tensor): pass
"""


def files(opvet, candidate, problem=RIGHT):
    source = PROBLEM.format(candidate).replace("Model", "ModelNew").replace("self.linear", "self.gemm")
    opvet.write("my candidate.py", source + HELPERS)
    return "kernelbench", opvet.write("problem.py", PROBLEM.format(problem)).name, "my candidate.py", "--cases", 4


def test_a_right_candidate_passes_at_smaller_sizes_with_other_names(opvet):
    report = opvet.report(*files(opvet, RIGHT), status=0)
    assert [result["status"] for result in report["results"]] == ["passed"] * 4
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
        f"({RIGHT}).as_subclass(Lazy)",
    ],
    ids=["half inside", "no relu", "ignored parameter", "dropped tail", "cached", "subclass"],
)
def test_what_gets_through_a_fixed_tolerance_is_caught(opvet, candidate):
    failure = distinct_failures(opvet.report(*files(opvet, candidate), status=1))[0]
    assert shlex.split(failure["rerun"]) == ["opvet", "kernelbench", "problem.py", "my candidate.py", "--cases", "4"]


def test_it_says_when_the_output_ignores_the_input(opvet):
    constant = "torch.softmax(self.linear(x).sum(1, keepdim=True), 1)"
    assert "output does not depend on its input" in opvet(*files(opvet, constant, constant), status=0).stdout


def test_sizes_that_must_be_equal_are_scaled_down_together(opvet):
    words = files(opvet, "(self.linear(x) + x) * (x.shape[-1] < 1000)")
    opvet.write("problem.py", PROBLEM.format("self.linear(x) + x").replace("16384", "1000"))
    opvet(*words, status=0)


def test_full_size_keeps_the_sizes(opvet):
    words = files(opvet, f"{RIGHT} * (x.shape == (40, 50))")
    opvet.write("problem.py", PROBLEM.format(RIGHT).replace("4096", "40").replace("16384", "50"))
    opvet(*words, "--full-size", status=0)


def test_bad_input_gets_an_error_that_names_it(opvet):
    words = files(opvet, RIGHT)
    assert "absent.py: there is no such file" in opvet("kernelbench", "problem.py", "absent.py", status=2).stderr
    assert "defines no Model; the problem comes first" in opvet(words[0], words[2], words[1], status=2).stderr
    source = (opvet.folder / words[2]).read_text()
    opvet.write(words[2], source.replace("ones(out_features)", "ones(1)"))
    assert "ModelNew has no parameter for Model's scale" in opvet(*words, status=2).stderr
