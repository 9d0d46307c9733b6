"""The primitives against PyTorch, and what the tracer makes of its ops."""

import json
import re
import textwrap
from pathlib import Path

import pytest
from c_plugins import PLUGINS, build
from conftest import SOURCE
from kernel_files import RUN, checks_of, messages, needs

pytestmark = needs("torch")

REFERENCES = Path(__file__).with_name("references")


def example_of(opvet, op):
    text = opvet("ops", op, status=0).stdout
    (case,) = json.loads(text[text.index('{\n  "version"') :])["cases"]
    return {**case, "name": op}


def test_every_primitive_agrees_with_pytorch(opvet):
    ops = re.findall(r"^(prim\.\w+)\(", opvet("ops", "--primitives", status=0).stdout, re.MULTILINE)
    assert len(ops) > 50
    opvet.spec(*(example_of(opvet, op) for op in ops))
    results = opvet.report(*RUN, "--device", REFERENCES / "torch_primitives.py", "--strict", status=0)["results"]
    assert {(result["op"], result["dtype"]) for result in results} == {
        (op, dtype) for op in ops for dtype in ("float32", "float64")
    }


def test_every_expression_is_traced_and_passes_with_its_gradient(opvet):
    from references.expressions import EXPRESSIONS

    inputs = {"x": [4, 6], "y": [4, 6], "i": {"shape": [4, 3], "dtype": "int64", "integers": [0, 3]}}
    defaults = {"inputs": inputs, "outputs": ["out"], "sweep": {"dtype": ["float64", "float32", "bfloat16"]}}
    cases = {name: {"name": name, "op": f"of_{name}"} for name in EXPRESSIONS}
    cases["norms"]["sweep"] = {"dtype": ["float64", "float32"]}  # PyTorch sums their gradients in bfloat16
    opvet.spec(*cases.values(), defaults=defaults)
    file = REFERENCES / "expressions.py"
    report = opvet.report(*RUN, "--device", file, "--baseline", file, status=0)
    assert [note for note in report["notes"] if "measured" in note] == []
    for result in report["results"]:
        assert result["status"] == "passed" or result["dtype"] == "bfloat16", result
        # An old PyTorch lacks some ops in bfloat16.
        assert result["checks"][0]["status"] == "skipped" or result["checks"][0]["source"] == "traced baseline", result


HEAD = 'import torch\nFRAMEWORK = "torch"\n'
CASE = {"name": "case", "op": "mine", "inputs": {"x": [6, 16]}, "outputs": ["out"]}
FORWARD = {**CASE, "checks": {"output": {}}}


def report_of(opvet, kernel, reference, *options, case=CASE, status=None):
    """A text is a whole file, and anything on one line the result of `mine(x)`."""
    for name, source in {"kernel.py": kernel, "eager.py": reference}.items():
        opvet.write(name, HEAD + (textwrap.dedent(source) if "\n" in source else f"def mine(x): return {source}\n"))
    opvet.spec(case)
    return opvet.report(*RUN, "--device", "kernel.py", "--baseline", "eager.py", *options, status=status)


def sources_in(report):
    return {check["source"] for check in report["results"][0]["checks"] if check["check"] == "output"}


def failures_in(report):
    return [(check["check"], check["worst"]["index"]) for check in checks_of(report["results"][0], "failed")]


def test_one_tiny_wrong_entry_is_named_and_the_repro_needs_no_baseline(opvet):
    wrong = "x.sin() * 1e-20 * (1 + 1e-4 * (torch.arange(96).view(6, 16) == 37))"
    report = report_of(opvet, wrong, "x.sin() * 1e-20", "--repro", "found", case=FORWARD, status=1)
    assert (sources_in(report), failures_in(report)) == ({"traced baseline"}, [("output", [2, 5])])
    assert failures_in(opvet.report("run", "found", "--device", "kernel.py", status=1)) == [("output", [2, 5])]
    opvet.write("right.py", "import numpy as np\ndef mine(x): return np.sin(x) * np.float32(1e-20)")
    opvet("run", "found", "--device", "right.py", "--strict", status=0)


NORM_INPUTS = {"x": [5, 3, 4], "mean": [3], "var": {"shape": [3], "uniform": [0.5, 2]}, "weight": [3], "bias": [3]}
NORM = {"inputs": NORM_INPUTS, "outputs": ["out", "new_mean", "new_var"]}


def test_running_statistics_are_traced_by_every_way_to_them(opvet):
    from references.running_statistics import NORMS

    defaults = {**NORM, "sweep": {"dtype": ["float64", "float32", "float16", "bfloat16"]}}
    opvet.spec(*({"name": name, "op": f"of_{name}"} for name in NORMS), defaults=defaults)
    file = REFERENCES / "running_statistics.py"
    report = opvet.report(*RUN, "--device", file, "--baseline", file, status=0)
    assert [note for note in report["notes"] if "measured" in note] == []
    for result in report["results"]:
        assert (result["status"], result["checks"][0]["source"]) == ("passed", "traced baseline"), result


def test_a_wrong_update_of_statistics_that_are_inputs_fails(opvet):
    kernel = """
        def mine(x, mean, var, weight, bias, fault):
            wide, momentum = x.float(), 0.12 if fault == "momentum" else 0.1
            for_update = wide.var((0, 2), correction=0 if fault == "biased" else 1)
            old = mean.detach().float(), var.detach().float()
            new = [one.lerp(own.detach(), momentum).to(x.dtype) for one, own in zip(old, (wide.mean((0, 2)), for_update))]
            out = torch.nn.functional.batch_norm(wide, None, None, weight.float(), bias.float(), True)
            return (out * (wide if fault == "undetached" else wide.detach())).to(x.dtype), *new
        """
    reference = """
        MUTATES = {"mine": ["mean", "var"]}
        def mine(x, mean, var, weight, bias, fault):
            return torch.nn.functional.batch_norm(x, mean, var, weight, bias, True) * x.detach(), mean, var
        """
    wrong = {"none": set(), "momentum": {"new_mean", "new_var"}, "biased": {"new_var"}, "undetached": {"x"}}
    case = {
        **CASE,
        **NORM,
        "inputs": {**NORM_INPUTS, "x": {"shape": [2, 3, 2], "uniform": [-4, 4]}},
        "checks": {"output": {}, "grad": {"wrt": ["x", "weight", "bias"], "outputs": ["out"]}},
        "sweep": {"dtype": ["float32", "float16"], "attrs.fault": list(wrong)},
    }
    results = report_of(opvet, kernel, reference, case=case, status=1)["results"]
    assert {result["checks"][0]["source"] for result in results} == {"traced baseline"}
    assert [{check["tensor"] for check in checks_of(result, "failed")} for result in results] == [*wrong.values()] * 2


@pytest.mark.parametrize("method", ["auto", "probe", "full"])
def test_beside_a_trace_only_full_takes_differences_and_each_method_names_a_wrong_entry(opvet, method):
    case = {**CASE, "checks": {"grad": {"method": method}}}
    kernel = "x.sin() + (x - x.detach()) * {} * (torch.arange(96).view(6, 16) == 37)"
    (check,) = report_of(opvet, kernel.format(0), "x.sin()", case=case, status=0)["results"][0]["checks"]
    assert check.get("method") == ("full" if method == "full" else None)
    assert failures_in(report_of(opvet, kernel.format(1e-4), "x.sin()", case=case, status=1)) == [("grad", [2, 5])]


def test_a_trace_judges_hessians(opvet):
    kernel = """
        def mine(x):
            return x.detach().expm1() + (x - x.detach()) * x.detach().exp() + {} * (x - x.detach()) ** 2 * x.exp()
        """
    case = {**CASE, "inputs": {"x": [5]}, "checks": {"grad": {}, "hessian": {"weighted": True}}}
    report_of(opvet, kernel.format(0.5), "x.expm1()", "--strict", case=case, status=0)
    report = report_of(opvet, kernel.format(0.501), "x.expm1()", case=case, status=1)
    assert {check for check, _ in failures_in(report)} == {"hessian"}


def test_the_largest_logit_may_take_the_errors_of_its_row_and_no_more(opvet):
    case = {**CASE, "inputs": {"x": [300, 16]}, "checks": {"grad": {"cotangent": {"uniform": [0.5, 1.5]}}}}
    kernel = """
        def mine(x):
            top = x.amax(-1, keepdim=True)
            return (x - top + {} * (x == top) * (x - x.detach())).softmax(-1)
        """
    for reference in ("x.softmax(-1)", "x.softmax(-1) / x.softmax(-1).sum(-1, keepdim=True)"):
        report_of(opvet, kernel.format(0), reference, "--strict", case=case, status=0)
        report_of(opvet, kernel.format(1e-4), reference, case=case, status=1)


@pytest.mark.parametrize(
    ("reference", "reason"),
    [
        ("torch._standard_gamma_grad(x.exp(), x.exp())", "aten._standard_gamma_grad.default is unknown"),
        ("x / x.exp().sum().item()", ".item()"),
        ("torch.from_numpy(x.numpy() ** 2)", "outside PyTorch"),
        ("sum(x * i for i in range(10**4))", "over 20,000 nodes"),
    ],
)
def test_what_cannot_be_traced_is_measured_and_the_report_says_why(opvet, reference, reason):
    report = report_of(opvet, reference, reference, case=FORWARD, status=0)
    assert "traced baseline" not in sources_in(report)
    assert reason in "".join(report["notes"])


def test_a_compiled_reference_is_traced_as_it_is_written(opvet):
    reference = """
        def _opaque(graph, inputs):
            def run(*tensors):
                with torch._C._DisableTorchDispatch():
                    return graph(*tensors)
            return run
        mine = torch.compile(lambda x: x.sin(), backend=_opaque, fullgraph=True)
        mine(torch.ones(6, 16))
        """
    assert sources_in(report_of(opvet, "x.sin()", reference, case=FORWARD, status=0)) == {"traced baseline"}


def test_no_trace_measures(opvet):
    report = report_of(opvet, "x.sin()", "x.sin()", "--no-trace", status=0)
    assert "traced baseline" not in sources_in(report)


def test_a_trace_that_misses_what_the_reference_does_is_dropped(opvet):
    reference = """
        def mine(x):
            out = x.sin()
            with torch._C._DisableTorchDispatch():
                out += 1
            return out
        """
    report = report_of(opvet, "x.sin() + 1", reference, case=FORWARD, status=0)
    assert "further from its trace" in "".join(report["notes"])
    report_of(opvet, "x.sin()", reference, case=FORWARD, status=1)


def test_a_reference_that_raises_is_not_the_kernels_failure(opvet):
    opvet.write("kernel.py", HEAD + "def mine(x): return x\n")
    opvet.write("eager.py", HEAD + "def mine(x):\n    return x @ x\n")
    opvet.spec(CASE)
    stderr = opvet(*RUN, "--device", "kernel.py", "--baseline", "eager.py", status=2).stderr
    assert "return x @ x" in stderr
    assert "cannot be multiplied" in stderr


def test_the_gradient_of_a_references_own_function_counts(opvet):
    source = """
        class Rounded(torch.autograd.Function):
            forward = staticmethod(lambda context, x: x.round())
            backward = staticmethod(lambda context, d_out: d_out)
        def mine(x): return Rounded.apply(x * 4) * x
        """
    through = "(x * 4 + ((x * 4).round() - x * 4).detach()) * x"
    report_of(opvet, "(x * 4).round() * x", through, status=1)
    report_of(opvet, source, through, "--strict", status=0)
    report_of(opvet, "(x * 4).round() * x", source, status=1)


def test_random_numbers_are_shared_or_their_distribution_is_judged(opvet):
    dropout = "x * (torch.rand_like(x) > 0.25) / 0.75"
    report_of(opvet, dropout, dropout, "--strict", status=0)
    report_of(opvet, "x * (torch.rand_like(x) > 0.25)", dropout, status=1)
    own = "x * (torch.rand(x.shape, generator=torch.Generator().manual_seed(7)) > 0.25) / 0.75"
    assert "the same result in every call" in messages(report_of(opvet, own, dropout, status=1)["results"][0])


@pytest.mark.parametrize("framework", ["torch", "numpy"])
def test_a_code_at_a_boundary_may_differ_and_no_other(opvet, framework):
    source = 'import numpy as np\nFRAMEWORK = "{}"\ndef mine(x): return {}\n'
    to_codes = ".round().to(torch.int8)" if framework == "torch" else ".round().astype(np.int8)"
    reference = source.format(framework, "(x / 0.7)" + to_codes)
    case = {**FORWARD, "inputs": {"x": {"values": [(n + 0.5) * 0.7 for n in range(-50, 50)] + [0.7] * 200}}}
    kernel = source.format("numpy", "(np.nextafter(x / np.float32(0.7), np.float32(99)) + {}).round().astype(np.int8)")
    report_of(opvet, kernel.format(0), reference, "--strict", case=case, status=0)
    report = report_of(opvet, kernel.format("(np.arange(300) == 250)"), reference, case=case, status=1)
    assert failures_in(report) == [("output", [250])]


def test_a_trace_judges_a_c_plugin(opvet):
    library = build(PLUGINS / "quantise.c", opvet.folder / "quantise.so", "-lm")
    opvet.write(
        "eager.py", HEAD + "def quantise(x, zero): return (x * 20 + zero).round().clamp(-128, 127).to(torch.int8)"
    )
    inputs = {"x": [300], "zero": {"shape": [], "dtype": "uint8", "constant": 3}}
    opvet.spec({**FORWARD, "op": "quantise", "inputs": inputs})
    options = (*RUN, "--device", library, "--baseline", "eager.py", "--repro", "found")
    assert sources_in(opvet.report(*options, status=0, PLANTED="")) == {"traced baseline"}
    assert failures_in(opvet.report(*options, status=1, PLANTED="last")) == [("output", [299])]
    opvet("run", "found", "--device", library, status=1, PLANTED="last", OPVET_PYTHON="/no/python")


def test_the_example_references_are_traced(opvet):
    folder = SOURCE / "docs/examples/fused"
    options = ("--device", folder / "kernels.py", "--baseline", folder / "eager.py", "--strict")
    results = opvet.report("run", folder, *options, status=0)["results"]
    assert {result["checks"][0]["source"] for result in results} == {"traced baseline"}
