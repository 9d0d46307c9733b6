"""A result may not depend on the calls before it, in a forward or a backward, of any op."""

import pytest
from kernel_files import judge, messages, needs

PLAIN = """
DTYPES = {dtypes}
_kept, _calls = {{}}, [0]

def _first(name, value):
    return _kept.setdefault((name, value.shape, value.dtype), value.copy()).copy()

def {op}(x):
    _calls[0] += 1
    return {forward}

def {op}_grad(x, out, d):
    return {backward}
"""
FORWARD, BACKWARD = "np.tanh(x)", "d / np.cosh(x) ** 2"


def judge_tanh(opvet, source, forward=FORWARD, backward=BACKWARD, dtypes="['float32']", status=1):
    """`source` says where the expected values come from."""
    op = "tanh" if source == "catalogue" else "own"
    case = {"name": "c", "op": op, "inputs": {"x": [3, 7]}, "outputs": ["out"]}
    if source == "definition":
        case["definition"] = [{"op": "tanh", "inputs": ["x"], "outputs": ["out"]}]
    opvet.write(
        "eager.py", "import numpy as np\n" + PLAIN.format(op=op, forward=FORWARD, backward=BACKWARD, dtypes=None)
    )
    kernels = PLAIN.format(op=op, forward=forward, backward=backward, dtypes=dtypes)
    return judge(opvet, kernels, [case], *["--baseline", "eager.py"] * (source == "baseline"), status=status)["c"]


SOURCES = ["catalogue", "definition", "baseline", "none"]


@pytest.mark.parametrize("source", SOURCES)
def test_a_kernel_without_state_passes(opvet, source):
    judge_tanh(opvet, source, status=0)


@pytest.mark.parametrize("source", SOURCES)
def test_a_cached_forward_is_stale(opvet, source):
    assert "stale" in messages(judge_tanh(opvet, source, forward=f"_first('out', {FORWARD})"))


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("backward", [f"_first('d_x', {BACKWARD})", "_first('d', d) / np.cosh(x) ** 2"])
def test_a_backward_that_keeps_its_result_or_cotangent_is_stale(opvet, source, backward):
    assert "stale" in messages(judge_tanh(opvet, source, backward=backward))


@pytest.mark.parametrize("source", SOURCES[:3])
def test_a_backward_that_keeps_its_input_is_stale(opvet, source):
    assert "stale" in messages(judge_tanh(opvet, source, backward="d / np.cosh(_first('x', x)) ** 2"))


@pytest.mark.parametrize("source", ["catalogue", "baseline"])
@pytest.mark.parametrize("call", [2, 4, 7, 11])
def test_a_kernel_that_goes_wrong_from_some_call_on_fails(opvet, source, call):
    judge_tanh(opvet, source, forward=f"np.tanh(x) * (1 if _calls[0] < {call} else 2)")


@pytest.mark.parametrize("call", [1, 3, 4, 5, 9, 20, 30])
@pytest.mark.parametrize("spoilt", ["x * np.nan", "2 * x"])
def test_one_spoilt_call_counts_whichever_it_is(opvet, call, spoilt):
    opvet.write(
        "kernels.py",
        "import numpy as np\n"
        + PLAIN.format(
            op="own",
            forward=f"{spoilt} if _calls[0] == {call} else np.tanh(x) * x.sum()",
            backward="d * x.sum() / np.cosh(x) ** 2 + (d * np.tanh(x)).sum()",
            dtypes=None,
        ),
    )
    nodes = [("tanh", ["x"], "t"), ("sum", ["x"], "s"), ("mul", ["t", "s"], "out")]
    definition = [{"op": op, "inputs": inputs, "outputs": [output]} for op, inputs, output in nodes]
    case = {"name": "c", "op": "own", "dtype": "float64", "inputs": {"x": [3, 7]}, "definition": definition}
    opvet("run", opvet.spec(case), "--device", "kernels.py", status=1)


def test_a_kernel_need_not_be_right_for_inputs_that_its_spec_leaves_out(opvet):
    case = {"name": "c", "op": "log", "inputs": {"x": {"shape": [9], "uniform": [1, 2]}}, "checks": {"output": {}}}
    judge(opvet, "def log(x): return np.where(x >= 1, np.log(x), np.nan)", [case], "--strict", status=0)


def test_an_op_that_rightly_repeats_its_result_is_not_stale(opvet):
    case = {"name": "c", "op": "signs", "inputs": {"x": [9]}, "outputs": ["out"]}
    opvet.write("eager.py", "from numpy import sign as signs")
    judge(opvet, "def signs(x): return np.sign(x)", [case], "--baseline", "eager.py", status=0)
    assert "stale" not in messages(judge(opvet, "def signs(x): return np.sign(x)", [case], status=2)["c"])


@needs("torch")
def test_torch_compile_never_falls_back_to_the_plain_function(opvet):
    source = """
    import torch
    FRAMEWORK = "torch"
    neg = torch.compile(lambda x: -x, dynamic=False, backend=lambda graph, inputs: lambda x: [2 * graph(x)[0]])
    """
    cases = [{"name": f"c{n}", "op": "neg", "inputs": {"x": [n]}, "checks": {"output": {}}} for n in range(2, 16)]
    assert {result["status"] for result in judge(opvet, source, cases, status=1).values()} == {"failed"}
