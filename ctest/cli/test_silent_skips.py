"""What opvet does not judge, passes over or may misread, it says."""

import h5py
import numpy as np
import pytest
from kernel_files import RUN, checks_of, judge, messages, needs

TANH = {"name": "c", "op": "tanh", "inputs": {"x": [4]}}
RIGHT = "import numpy as np\ndef tanh(x): return np.tanh(x)\n"


def output_for(opvet, source, *options, status, cases=(TANH,), command=RUN):
    opvet.write("kernels.py", source)
    opvet.spec(*cases)
    done = opvet(*command, "--device", "kernels.py", *options, status=status)
    return done.stdout + done.stderr


def test_the_summary_counts_skipped_checks(opvet):
    cases = [TANH, {**TANH, "name": "d", "checks": {"output": {}, "grad": {}, "hessian": {"weighted": True}}}]
    output = output_for(opvet, RIGHT, status=0, cases=cases)
    assert output.endswith(
        "3 checks were skipped in cases that passed: 2 grad, 1 hessian.\n2 passed, 0 failed, 0 skipped\n"
    )
    assert opvet.report(*RUN, "--device", "kernels.py")["skipped_checks"] == {"grad": 2, "hessian": 1}


@pytest.mark.parametrize("name", ["tanh_backward", "tanh_bwd", "tanhBackward", "grad_tanh", "tanh_gard", "d_tanh"])
def test_a_backward_under_another_name_gets_a_hint(opvet, name):
    assert f"has no tanh_grad, but it has {name}" in output_for(opvet, f"{RIGHT}def {name}(x, out, d): ...", status=0)


@pytest.mark.parametrize("command", [RUN, ("explore",)])
def test_a_misspelt_kernel_gets_a_hint(opvet, command):
    assert "has no tanh, but it has tahn" in output_for(opvet, "def tahn(x): ...", status=2, command=command)


def test_a_misspelt_op_gets_a_hint_and_another_op_gets_none(opvet):
    opvet.spec({**TANH, "op": "sigmiod", "outputs": ["out"]})
    assert "cpu has no sigmiod, but it has sigmoid" in opvet(*RUN, status=2).stdout
    assert "misspelt" not in output_for(opvet, "def relu(x): ...", status=2, cases=[{**TANH, "op": "gelu"}])


@pytest.mark.parametrize("source", ["from numpy import tanh", "from numpy import *"])
def test_an_imported_kernel_is_named(opvet, source):
    assert "the kernel tanh is a function that kernels.py has imported from numpy" in output_for(
        opvet, source, status=0
    )
    assert "imported" not in output_for(opvet, f"{source}\n{RIGHT}", status=0)


def test_a_device_that_is_its_own_baseline_is_named(opvet):
    assert "kernels is its own baseline" in output_for(opvet, RIGHT, "--baseline", "./kernels.py", status=0)
    assert "own baseline" not in output_for(opvet, RIGHT, "--baseline", "cpu", status=0)


LACKING = [
    "def tahn(x): ...",
    "DTYPES = ['float16']\ndef tanh(x): ...",
    "def tanh(x): raise NotImplementedError",
    "import time\ndef tanh(x): time.sleep(60)",
]


@pytest.mark.parametrize("baseline", LACKING)
@pytest.mark.parametrize(("offset", "status"), [(0, 0), (5, 1)])
def test_the_oracle_stands_in_for_a_baseline_without_a_result(opvet, baseline, offset, status):
    opvet.write("eager.py", baseline)
    result = judge(
        opvet,
        f"def tanh(x): return np.tanh(x) + {offset}",
        [TANH],
        "--baseline",
        "eager.py",
        "--timeout",
        1,
        status=status,
    )["c"]
    assert result["checks"][0]["source"] == "reference device"
    assert "the baseline eager" in checks_of(result, "skipped")[-1]["message"]


def test_without_an_oracle_that_leaves_the_case_inconclusive(opvet):
    opvet.write("eager.py", "def other(x): ...")
    source = "def own(x): return 2 * x\ndef own_grad(x, out, d): return 2 * d"
    case = {**TANH, "op": "own", "outputs": ["out"]}
    assert judge(opvet, source, [case], "--baseline", "eager.py", status=2)["c"]["status"] == "inconclusive"


@pytest.mark.parametrize(("offset", "status"), [(0, 0), (5, 1)])
def test_the_oracle_stands_in_for_a_recording_without_the_case(opvet, offset, status):
    opvet("record", opvet.spec({**TANH, "name": "other"}), "-o", "old.h5", status=0)
    cases = [TANH, {**TANH, "name": "absent", "op": "exp"}]
    results = judge(opvet, f"def tanh(x): return np.tanh(x) + {offset}", cases, "--baseline", "old.h5", status=status)
    assert results["c"]["checks"][0]["source"] == "reference device"
    assert "old.h5 has no recording of this case" in messages(results["c"])
    assert results["absent"]["status"] == "skipped"


@pytest.mark.parametrize("dtype", ["float64", "bfloat16"])
@pytest.mark.parametrize("source", ["baseline", "recording", "reference"])
def test_a_gradient_left_out_is_a_skipped_check_where_another_source_has_it(opvet, source, dtype):
    product = "def product(x, y, z): return x * y\ndef product_grad(x, y, z, out, d): return d * y, "
    opvet.write("eager.py", product + "d * x, 0 * z")
    case = {"name": "c", "op": "product", "dtype": dtype, "inputs": {name: [8] for name in "xyz"}, "outputs": ["out"]}
    opvet.write("kernels.py", product + "None, None")
    opvet("record", opvet.spec(case), "--device", "eager.py", "-o", "eager.h5", status=0)
    opvet.spec(case, **({"reference": "eager.h5"} if source == "reference" else {}))
    options = {"baseline": ["--baseline", "eager.py"], "recording": ["--baseline", "eager.h5"], "reference": []}[source]
    (result,) = opvet.report(*RUN, "--device", "kernels.py", *options, status=0)["results"]
    assert [(check["check"], check["tensor"]) for check in checks_of(result, "skipped")] == [("grad", "y")]
    assert "gave no gradient for it, though" in opvet(*RUN, "--device", "kernels.py", *options, "-v", status=0).stdout


FUNCTION = """
import torch
FRAMEWORK = "torch"
{head}

class _Kernel(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        context.save_for_backward(x)
        return torch.tanh(x)

    @staticmethod
    def backward(context, d):
        (x,) = context.saved_tensors
        {backward}

def tanh(x):
    return _Kernel.apply(x)

def exp(x):
    return torch.exp(x)
"""


@needs("torch")
def test_a_backward_that_lacks_a_declared_dtype_is_an_error_and_one_that_declines_is_not(opvet):
    source = FUNCTION.format(
        head="DTYPES = ['float32']", backward="return d.bitwise_not() if len(x) == 4 else _decline()"
    )
    source += "\ndef _decline():\n    raise NotImplementedError('only four entries')"
    results = judge(opvet, source, [TANH, {**TANH, "name": "declined", "inputs": {"x": [5]}}], status=1)
    assert (results["c"]["status"], results["declined"]["status"]) == ("error", "passed")


@needs("torch")
def test_a_first_order_backward_has_no_hessian_and_a_wrong_second_order_fails(opvet):
    slopes = "[(d / x.cosh() ** 2).detach(), d / x.detach().cosh() ** 2, d / x.cosh() ** 2]"
    backward = f"return _in_place(d, x) if len(x) == 5 else {slopes}[len(x) - 2]"
    head = "def _in_place(d, x):\n    d.data.div_(x.data.cosh() ** 2)\n    return d"
    checks = {"grad": {}, "hessian": {"weighted": True}}
    graph = [{"op": "tanh", "inputs": ["x"], "outputs": ["t"]}, {"op": "exp", "inputs": ["t"], "outputs": ["out"]}]
    cases = [{**TANH, "name": f"c{n}", "inputs": {"x": [n]}, "checks": checks} for n in (2, 3, 4, 5)]
    cases.append({"name": "graph", "graph": graph, "inputs": {"x": [2]}, "checks": checks})
    results = judge(
        opvet, FUNCTION.format(head=head + "\nMUTATES = {'tanh_grad': 'd_out'}", backward=backward), cases, status=1
    )
    hessians = [next(check["status"] for check in r["checks"] if check["check"] == "hessian") for r in results.values()]
    assert hessians == ["skipped", "failed", "passed", "skipped", "skipped"]
    assert "runs outside autograd" in messages(results["c2"])


@needs("paddle")
def test_a_first_order_layer_of_paddle_has_no_hessian(opvet):
    source = """
    import paddle
    FRAMEWORK = "paddle"

    class _Kernel(paddle.autograd.PyLayer):
        @staticmethod
        def forward(context, x):
            context.save_for_backward(x)
            return paddle.tanh(x)

        @staticmethod
        def backward(context, d):
            return paddle.to_tensor(d.numpy() / np.cosh(context.saved_tensor()[0].numpy()) ** 2)

    def tanh(x):
        return _Kernel.apply(x)
    """
    case = {**TANH, "checks": {"grad": {}, "hessian": {"weighted": True}}}
    assert "runs outside autograd" in messages(judge(opvet, source, [case], status=0)["c"])


@needs("torch")
def test_a_step_in_place_has_a_gradient_only_where_autograd_saw_it(opvet):
    source = """
    import torch
    FRAMEWORK = "torch"
    MUTATES = {"step": ["p"]}

    def step(p, g, *, how):
        with torch.set_grad_enabled(how != "no_grad"):
            (p.data if how in ("data", "copied") else p).sub_(0.5 * g)
        return p.clone() if how == "copied" else p
    """
    opvet.write("eager.py", "FRAMEWORK = 'torch'\ndef step(p, g, *, how): return p - 0.5 * g")
    call = {"op": "step", "inputs": {"p": [4], "g": [4]}, "outputs": ["out"]}
    cases = [{"name": how, "attrs": {"how": how}, **call} for how in ("data", "no_grad", "copied", "seen")]
    results = judge(opvet, source, cases, "--baseline", "eager.py", status=0)
    assert ["autograd does not see" in messages(result) for result in results.values()] == [True, True, True, False]
    assert len(checks_of(results["seen"], "passed")) == 3


def test_linked_folders_of_specs_run_once(opvet):
    opvet.spec(TANH, name="specs/own.json")
    opvet.spec(TANH, name="elsewhere/shared.json")
    for link, target in [("specs/a", "../elsewhere"), ("specs/b", "../elsewhere"), ("elsewhere/back", "../specs")]:
        (opvet.folder / link).symlink_to(target)
    assert sorted(opvet("list", "specs", status=0).stdout.split()) == ["own/c", "shared/c"]


def test_diff_accounts_for_the_files_of_a_folder_that_it_cannot_read(opvet):
    for side in "ab":
        opvet.write(f"{side}/run.log", side)
        opvet.write(f"{side}/weights.pt", "the same")
        np.save(opvet.folder / side / "x.npy", np.ones(2))
    assert "not read: /run.log, /weights.pt" in opvet("diff", "a", "b", status=0).stdout
    opvet.write("b/weights.pt", "another")
    assert "/weights.pt is not the same" in opvet("diff", "a", "b", status=2).stderr
    opvet("diff", "a", "b", "--exclude", "*.pt", status=0)


@pytest.mark.parametrize("bits", ["u2", "i2"])
def test_16_bit_integers_for_a_half_type_are_ambiguous(opvet, bits):
    raw = np.array([1, -2], np.float16).view(bits)
    np.save(opvet.folder / "raw.npy", raw)
    np.save(opvet.folder / "small.npy", np.array([1, 2], bits))
    with h5py.File(opvet.folder / "r.h5", "w") as file:
        file["c/inputs/x"] = raw
    case = {"name": "c", "op": "neg", "dtype": "float16"}
    for x, keys in [({"file": "raw.npy"}, {}), ({"file": "r.h5:/c/inputs/x"}, {}), ([2], {"reference": "r.h5"})]:
        assert "raw bits of float16" in opvet("run", opvet.spec({**case, "inputs": {"x": x}}, **keys), status=2).stderr
    opvet("run", opvet.spec({**case, "inputs": {"x": {"file": "small.npy"}}}), status=0)
    opvet("run", opvet.spec({**case, "dtype": "float32", "inputs": {"x": {"file": "raw.npy"}}}), status=0)
