"""References that call the ops of a GPU keep their trace. Stand-ins run those ops on the CPU."""

from pathlib import Path

from kernel_files import RUN, checks_of, needs

pytestmark = needs("torch")

HEAD = f"""
import sys
import torch
sys.path.insert(0, {str(Path(__file__).with_name("references"))!r})
FRAMEWORK = "torch"
aten = torch.ops.aten
"""
REFERENCES = """
import gpu_stand_ins
from gpu_calls import PAIRS

def _reference(pair):
    return lambda *inputs, wrong: pair.reference(pair.find_op(), *inputs)

globals().update({f"of_{name}": _reference(pair) for name, pair in PAIRS.items()})
"""
KERNELS = """
from gpu_calls import PAIRS

def _kernel(pair):
    return lambda *inputs, wrong: pair.kernel(wrong, *(x.float() for x in inputs)).to(pair.out_dtype or inputs[0].dtype)

globals().update({f"of_{name}": _kernel(pair) for name, pair in PAIRS.items()})
"""


def case_of(name, pair, is_wrong):
    return {
        "name": f"{name}_{'wrong' if is_wrong else 'right'}",
        "op": f"of_{name}",
        "inputs": {f"x{place}": shape for place, shape in enumerate(pair.shapes)},
        "attrs": {"wrong": is_wrong},
        "outputs": ["out"],
        "checks": {"output": {}, **({"grad": {}} if pair.has_gradient else {})},
        "sweep": {"dtype": pair.dtypes},
    }


def source_of(result):
    return result["checks"][0].get("source")


def test_each_op_is_traced_and_tells_a_right_kernel_from_a_wrong_one(opvet):
    from references.gpu_calls import PAIRS

    opvet.write("eager.py", HEAD + REFERENCES)
    opvet.write("kernels.py", HEAD + KERNELS)
    opvet.spec(*(case_of(name, pair, is_wrong) for name, pair in PAIRS.items() for is_wrong in (False, True)))
    report = opvet.report(*RUN, "--device", "kernels.py", "--baseline", "eager.py", status=1)
    assert [note for note in report["notes"] if "measured" in note] == []
    assert len(report["results"]) == 2 * sum(len(pair.dtypes) for pair in PAIRS.values())
    for result in report["results"]:
        expected = "failed" if "_wrong" in result["case"] else "passed"
        assert (result["status"], checks_of(result, "skipped")) == (expected, []), result
        # A dropout that is far from its reference may have a generator of its own, and fails by its distribution.
        is_sampled = expected == "failed" and source_of(result).startswith("distribution")
        assert source_of(result) == "traced baseline" or is_sampled, result


def report_on_itself(opvet, source, inputs, names):
    opvet.write("eager.py", HEAD + source)
    defaults = {"inputs": inputs, "outputs": ["out"], "checks": {"output": {}}}
    opvet.spec(*({"name": name, "op": name} for name in names), defaults=defaults)
    return opvet.report(*RUN, "--device", "eager.py", "--baseline", "eager.py", status=0)


def test_an_argument_that_no_rule_follows_is_refused_by_name(opvet):
    # The stand-ins ignore these arguments, so no comparison of results would drop the trace.
    source = """
import gpu_stand_ins
def dropping(q): return aten._scaled_dot_product_flash_attention(q, q, q, 0.5)[0]
def windowed(q): return aten._flash_attention_forward(q, q, q, None, None, 2, 2, 0.0, False, False, window_size_left=1)[0]
def in_blocks(q):
    codes, scales = q.view(4, 4).to(torch.float8_e4m3fn), torch.ones(4, 4)
    return aten._scaled_mm(codes, codes, scales, scales, None, None, q.dtype)
"""
    reasons = {"dropping": "dropout_p", "windowed": "window_size_left", "in_blocks": "scales of that shape"}
    report = report_on_itself(opvet, source, {"q": [1, 2, 2, 4]}, reasons)
    assert "traced baseline" not in map(source_of, report["results"])
    for name, reason in reasons.items():
        assert any(note.startswith(name) and note.endswith(f"is unknown with {reason}") for note in report["notes"])


def test_the_default_device_does_not_reach_the_tracers_own_tensors(opvet):
    from references.expressions import EXPRESSIONS

    # The rules run under the default device, while the reference's own tensors stay on the CPU. A plain call of the
    # op would switch that device off on its way.
    source = """
from expressions import EXPRESSIONS
from torch.utils._python_dispatch import TorchDispatchMode

class _OnMeta(TorchDispatchMode):
    _should_skip_dynamo = classmethod(lambda cls: False)

    def __torch_dispatch__(self, op, types, arguments=(), options=None):
        declared = (str(item.type) for item in op._schema.arguments)
        if any(kind == "Tensor" and not torch.is_tensor(item) for kind, item in zip(declared, arguments)):
            return op(*arguments, **(options or {}))  # only this call takes a number for a tensor
        with torch.device("meta"), torch._C._EnableTorchFunction():
            return torch._C._dispatch_call_boxed(op._handle, *arguments, **(options or {}))

def _on_meta(expression):
    def run(*inputs):
        with _OnMeta():
            return expression(*inputs)
    return run

globals().update({f"of_{name}": _on_meta(expression) for name, expression in EXPRESSIONS.items()})

def of_a_module_without_entries(x, y, i):
    with torch.device("meta"):
        layer = torch.nn.Linear(6, 4)
        size = torch.linspace(0, 1, 4).exp().numel()
        return torch.func.functional_call(layer, {"weight": y, "bias": x[0, :size]}, x).tril().flip(0)
"""
    inputs = {"x": [4, 6], "y": [4, 6], "i": {"shape": [4, 3], "dtype": "int64", "integers": [0, 3]}}
    report = report_on_itself(
        opvet, source, inputs, [f"of_{name}" for name in (*EXPRESSIONS, "a_module_without_entries")]
    )
    assert set(map(source_of, report["results"])) == {"traced baseline"}, report["notes"]
