"""What a C plugin may look like: bad ones, an op of its own, and one built against the first header."""

import pytest
from c_plugins import PLUGINS, build, complaint, negations, statuses
from conftest import SOURCE


@pytest.fixture(scope="module")
def misdescribed(tmp_path_factory):
    return build(PLUGINS / "misdescribed.c", tmp_path_factory.mktemp("plugin") / "misdescribed.so")


@pytest.fixture(scope="module")
def own_op(tmp_path_factory):
    return build(PLUGINS / "own_op.c", tmp_path_factory.mktemp("plugin") / "own_op.so")


def refusal(opvet, plugin, **environment):
    error = opvet("run", opvet.spec(*negations([3])), "--device", plugin, status=2, **environment).stderr
    assert f"device {plugin} is not available" in error
    return error


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("newer", "of opvet/plugin.h, which is newer than this opvet's"),
        ("null", "opvet_plugin() returned null"),
        ("size", "set it to sizeof(OpvetPlugin)"),
        ("memory", "its memory is 9"),
        ("empty", "it lists no kernels"),
        ("kernel_size", "set it to sizeof(OpvetKernel)"),
        ("nameless", "its kernel 1 has no name"),
        ("idle", "its kernel abs has no function"),
        ("twice", "it lists the kernel neg twice"),
        ("refusal", "no accelerator answers"),
        ("crash", "crashed with SIGABRT"),
    ],
)
def test_a_bad_description_is_refused(opvet, misdescribed, fault, words):
    assert words in refusal(opvet, misdescribed, PLANTED=fault)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("int neg(void) { return 0; }", "exports no symbol opvet_plugin"),
        ("int helper(void); int opvet_plugin(void) { return helper(); }", "undefined symbol: helper"),
    ],
)
def test_a_missing_symbol_is_named(opvet, tmp_path, source, words):
    assert words in refusal(opvet, build(opvet.write("bare.c", source), tmp_path / "bare.so"))


def test_a_file_that_is_no_library_is_refused(opvet):
    assert "invalid ELF header" in refusal(opvet, opvet.write("text.so", "no library\n" * 20))
    assert "no such file" in refusal(opvet, "absent.so")


@pytest.mark.parametrize(("left_out", "status"), [(0, "passed"), (1, "failed")])
def test_a_plugins_own_blas_is_the_one_that_runs(opvet, tmp_path, left_out, status):
    plugin = build(PLUGINS / "own_blas.c", tmp_path / "own_blas.so", f"-DLEFT_OUT={left_out}")
    spec = opvet.spec(*negations([5], checks={"output": {}}))
    assert statuses(opvet.report("run", spec, "--device", plugin, status=left_out)) == [status]


def test_a_missing_kernel_or_dtype_is_skipped(opvet, own_op):
    spec = opvet.spec(*negations([3]), product_case(name="narrow", dtype="float32"), product_case())
    report = opvet.report("run", spec, "--device", own_op, status=0)
    assert statuses(report) == ["skipped", "skipped", "passed"]
    assert "has no kernel neg" in str(report["results"][0])
    assert "has no scaled_product for float32" in str(report["results"][1])


def product_case(fault="none", **keys):
    return {
        "name": fault,
        "op": "scaled_product",
        "dtype": "float64",
        "inputs": {"x": [3, 4], "y": {"shape": [3, 4], "layout": "transposed"}},
        "attrs": {"factor": 2, "fault": fault},
        "outputs": ["product", "sum"],
        "definition": [
            {"op": "mul", "inputs": ["x", "y"], "outputs": ["half"]},
            {"op": "add", "inputs": ["half", "half"], "outputs": ["product"]},
            {"op": "add", "inputs": ["x", "y"], "outputs": ["sum"]},
        ],
        **keys,
    }


@pytest.mark.parametrize("method", ["full", "probe"])
def test_an_own_op_has_its_gradient_checked(opvet, own_op, method):
    checks = {"output": {}, "grad": {"method": method}}
    spec = opvet.spec(product_case(checks=checks), product_case("gradient", checks=checks))
    report = opvet.report("run", spec, "--device", own_op, "--strict", status=1)
    assert statuses(report) == ["passed", "failed"]
    check = complaint(report["results"][1])
    assert (check["check"], check["tensor"], check["worst"]["index"]) == ("grad", "y", [2, 1])


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("too_many", ["scaled_product allocated output 2, but its outputs are product, sum"]),
        ("too_few", ["scaled_product did not allocate its output sum"]),
        ("negative", ["scaled_product allocated product with an invalid shape"]),
        ("complex", ["scaled_product allocated product in an unknown dtype"]),
        ("dtype", ["product", "int64", "float64"]),
        ("shape", ["product", "[12]", "[3, 4]"]),
    ],
)
def test_a_wrong_count_dtype_or_shape_of_results_fails(opvet, own_op, fault, words):
    report = opvet.report("run", opvet.spec(product_case(fault), product_case()), "--device", own_op, status=1)
    assert statuses(report) == ["failed", "passed"]
    check = complaint(report["results"][0])
    assert all(word in f"{check.get('tensor')} {check['message']}" for word in words), check


def test_a_plugin_of_the_first_header_still_works(opvet, tmp_path):
    plugin = build(SOURCE / "ctest" / "frozen" / "plugin.c", tmp_path / "frozen.so")
    scalars = {"nothing": None, "flag": True, "count": 3, "weight": 0.5, "mode": "fast"}
    case = {
        "name": "twice",
        "op": "twice",
        "dtype": "float64",
        "inputs": {"x": [2, 3]},
        "attrs": {**scalars, "counts": [4, 5], "weights": [1.5, 2.5]},
        "definition": [{"op": "add", "inputs": ["x", "x"], "outputs": ["out"]}],
        "sweep": {"inputs.x.layout": ["contiguous", "strided"]},
    }
    report = opvet.report("run", opvet.spec(case), "--device", plugin, status=0)
    assert statuses(report) == ["passed", "skipped"]
    assert {"output", "grad"} <= {c["check"] for c in report["results"][0]["checks"] if c["status"] == "passed"}
