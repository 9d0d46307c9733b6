"""`opvet.watch`, on small models."""

import ctypes
import json
import os
import subprocess
import sys

import opvet as package
import pytest
from opvet._serving.session import find_program

torch = pytest.importorskip("torch")
aten, nn, F = torch.ops.aten, torch.nn, torch.nn.functional


class Faulty(torch.utils._python_dispatch.TorchDispatchMode):
    """A device on which these calls of an op are off by a share."""

    def __init__(self, op, calls=range(1000), share=1e-3):
        super().__init__()
        self.op, self.calls, self.share, self.count = op, calls, share, 0

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        out = op(*args, **(kwargs or {}))
        if op is self.op:
            if self.count in self.calls:
                spoilt = args[0] if out is None else out
                (spoilt[0] if isinstance(spoilt, (tuple, list)) else spoilt).mul_(1 + self.share)
            self.count += 1
        return out


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def layers(dtype=torch.float32):
    blocks = [nn.Sequential(nn.Linear(24, 24), nn.LayerNorm(24), nn.GELU()) for _ in range(3)]
    return nn.Sequential(*blocks).to(dtype), torch.randn(50, 24, dtype=dtype)


def report_on(step, *arguments, **options):
    try:
        with package.watch(*arguments, **options) as watched:
            step()
    except package.Mismatch as mismatch:
        assert mismatch.report is watched.report and watched.report.findings
    return watched.report


def found(report):
    return [(finding.op, finding.module) for finding in report.findings]


def train(model, x, **options):
    optimiser = torch.optim.AdamW(model.parameters(), **options)
    model(x).square().mean().backward()
    optimiser.step()


@pytest.mark.parametrize("foreach", [False, True])
def test_a_step_passes_and_keeps_every_bit(foreach):
    def state_after(run):
        torch.manual_seed(1)
        model = nn.Sequential(
            *(nn.Conv2d(3, 4, 3, bias=False), nn.BatchNorm2d(4), nn.ReLU(inplace=True), nn.MaxPool2d(2)),
            *(nn.Flatten(), nn.Dropout(), nn.Linear(36, 5)),
        )
        report = run(lambda: train(model, torch.randn(4, 3, 8, 8), foreach=foreach))
        return report, [*model.state_dict().values(), torch.get_rng_state()]

    report, watched = state_after(report_on)
    assert all(map(torch.equal, watched, state_after(lambda step: step())[1]))
    assert not report.findings, report.text
    assert set(report.unjudged) == {"aten.randn.default", "aten.bernoulli_.float"}, report.text
    assert report.judged == report.calls - 2 and "draws random numbers" in report.text


@pytest.mark.parametrize(
    ("op", "call", "module"),
    [
        (aten.gelu.default, 1, "1.2"),
        (aten.addmm.default, 2, "2.0"),
        (aten.native_layer_norm_backward.default, 0, "2.1"),
        (aten.addcdiv_.default, 4, "1.0"),
        (aten._foreach_addcdiv_.ScalarList, 0, "0.0"),
    ],
    ids=str,
)
def test_a_fault_has_its_op_module_and_line(op, call, module):
    model, x = layers()
    with Faulty(op, [call]):
        report = report_on(lambda: train(model, x, foreach="foreach" in str(op)), model)
    assert found(report) == [(str(op), module)], report.text
    assert report.findings[0].line.startswith(f"{__file__}:") and report.findings[0].line in report.text


def test_two_percent_show_in_bfloat16_and_in_inference_mode():
    model, x = layers(torch.bfloat16)
    with torch.inference_mode():
        assert not report_on(lambda: model(x), model).findings
        with Faulty(aten.addmm.default, [1], 0.02):
            assert found(report_on(lambda: model(x), model)) == [("aten.addmm.default", "1.0")]


@pytest.mark.parametrize("norm_first", [False, True])
def test_the_fast_paths_of_a_transformer_are_judged(norm_first):
    options = {"activation": "gelu" if norm_first else "relu", "norm_first": norm_first, "batch_first": True}
    layer, x = nn.TransformerEncoderLayer(16, 2, 32, **options).eval(), torch.randn(2, 5, 16)
    padding, causal = torch.arange(5) > torch.tensor([[4], [2]]), torch.ones(5, 5).triu(1).bool()
    ops = [aten._transformer_encoder_layer_fwd.default, aten._native_multi_head_attention.default]

    @torch.no_grad()
    def step():
        layer(x, causal if norm_first else None, padding)
        layer.self_attn(x, x, x, padding if norm_first else None, need_weights=norm_first)

    report = report_on(step, strict=True)
    assert not report.findings and not report.unjudged, report.text
    with Faulty(ops[0]), Faulty(ops[1]):
        assert [finding.op for finding in report_on(step).findings] == list(map(str, ops))


def test_a_device_without_views_is_judged_by_the_formulas_of_the_host():
    pytest.importorskip("torch._lazy.ts_backend").init()
    model, x = (one.to("lazy") for one in layers())
    report = report_on(lambda: (model(x) + torch.ones(24, device="lazy")).square().sum().backward(), model)
    assert not report.findings and not report.unjudged, report.text
    with Faulty(aten.gelu.default, [1]):
        assert found(report_on(lambda: model(x), model)) == [("aten.gelu.default", "1.2")]


def test_a_contract_counts_for_its_own_op():
    model, x = layers()
    with Faulty(aten.gelu.default), Faulty(aten.addmm.default):
        report = report_on(lambda: model(x), model, contracts={aten.gelu.default: {"extra_rel": 2e-3}})
    assert found(report) == [("aten.addmm.default", "0.0")]


@pytest.mark.parametrize("kind", ["Adam", "AdamW"])
def test_a_fused_optimiser_is_judged(kind):
    weight = nn.Parameter(torch.randn(300))
    optimiser = getattr(torch.optim, kind)([weight], 0.1, weight_decay=0.1, amsgrad=kind == "Adam", fused=True)

    def steps():
        for gain in (3, -1, 0.1):
            weight.grad = weight.detach().sin() * gain
            optimiser.step()

    report = report_on(steps, strict=True)
    assert not report.findings and not report.unjudged, report.text
    op = getattr(aten, f"_fused_{kind.lower()}_").default
    with Faulty(op):
        assert found(report_on(steps)) == [(str(op), None)]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16], ids=str)
def test_ranges_and_the_logsumexp_of_attention_have_room_for_their_roundings(dtype):
    q = torch.randn(1, 4, 32, 16, dtype=dtype)

    def step():
        return F.scaled_dot_product_attention(q, q, q, is_causal=True), torch.linspace(-1, 2, 500, dtype=dtype)

    class Shifted(Faulty):
        def __torch_dispatch__(self, op, types, args=(), kwargs=None):
            out = op(*args, **(kwargs or {}))
            return (out[0], out[1] + 0.1) if op is self.op else out

    report = report_on(step, strict=True)
    assert not report.findings and report.judged == 2, report.text
    with Shifted(aten._scaled_dot_product_flash_attention_for_cpu.default), Faulty(aten.linspace.default, share=0.1):
        assert len(report_on(step).findings) == 2


def test_calls_with_one_fault_are_one_finding_in_the_order_of_time():
    model, x = layers()
    with Faulty(aten.gelu.default, share=0.5), Faulty(aten.addmm.default, [0, 2]):
        report = report_on(lambda: model(x), model)
    assert found(report) == [("aten.addmm.default", "0.0"), ("aten.gelu.default", "0.2")]
    assert [finding.result["kind"] for finding in report.findings] == ["accuracy", "wrong"]


def test_a_finding_has_the_arguments_from_before_the_call_with_their_strides():
    x = torch.randn(6, 10)[:, ::2]
    before = x.clone()
    with Faulty(aten.exp_.default):
        (finding,) = report_on(x.exp_).findings
    assert torch.equal(finding.args[0], before) and finding.args[0].stride() == (10, 2)


def test_a_result_of_an_earlier_call_does_not_pass_for_other_indices():
    class Stale(Faulty):
        def __torch_dispatch__(self, op, types, args=(), kwargs=None):
            out = op(*args, **(kwargs or {}))
            return vars(self).setdefault("first", out).clone() if op is self.op else out

    table, indices = torch.randn(9, 4), torch.arange(8).view(2, 4).unbind()
    with Stale(aten.embedding.default):
        report = report_on(lambda: [F.embedding(one, table) for one in indices])
    assert [result["status"] for result in report.results] == ["passed", "failed"]


@pytest.mark.parametrize("row", [None, 7, 8, 900], ids=["right", "used", "padding", "idle"])
def test_every_row_of_a_large_table_counts(row):
    class Spilling(Faulty):
        def __torch_dispatch__(self, op, types, args=(), kwargs=None):
            out = op(*args, **(kwargs or {}))
            if op is self.op and row:
                out[row, 3] += 1e-3
            return out

    table, indices = nn.Embedding(1024, 64, padding_idx=8), torch.tensor([500, 7, 8, 7])
    with Spilling(aten.embedding_dense_backward.default):
        report = report_on(lambda: table(indices).square().sum().backward())
    assert [one.result["checks"][0]["worst"]["index"] for one in report.findings] == [[row, 3]] * bool(row)
    with Faulty(aten.embedding.default):
        assert found(report_on(lambda: table(indices))) == [("aten.embedding.default", None)]


def test_the_first_nan_is_told_and_fails_nothing():
    x = torch.randn(8)
    report = report_on(lambda: x.masked_fill(x > 0, -torch.inf).exp().sub(2).sqrt().sin())
    assert report.first_nonfinite.op == "aten.sqrt.default" and not report.findings
    assert "The first NaN from finite inputs" in report.text


def test_a_dropped_nan_is_a_limit():
    class Dropping(Faulty):
        def __torch_dispatch__(self, op, types, args=(), kwargs=None):
            out = op(*args, **(kwargs or {}))
            return out.nan_to_num() if op is self.op else out

    x = torch.tensor([torch.nan, 1, 2])
    with Dropping(aten.exp.default):
        report, strict = (report_on(x.exp, strict=strict) for strict in (False, True))
    assert [limit.result["kind"] for limit in report.limits] == ["nonfinite"] and not report.findings
    assert found(strict) == [("aten.exp.default", None)]


@torch.library.custom_op("watched::gate", mutates_args=())
def gate(x: torch.Tensor, gain: float) -> torch.Tensor:
    return F.silu(x) * gain


def test_a_custom_op_needs_a_reference():
    x = torch.randn(40)
    references = {torch.ops.watched.gate.default: lambda x, gain: F.silu(x)}
    assert report_on(lambda: gate(x, 1.0), references=references).judged == 1
    assert found(report_on(lambda: gate(x, 1.001), references=references)) == [("watched.gate.default", None)]
    with pytest.raises(package.Error, match="(?s)nothing was verified.*give it one in `references`"):
        report_on(lambda: gate(x, 1.001))


@pytest.mark.parametrize(("gains", "ops"), [((1, 1), []), ((1.001, 1), ["Sine"]), ((1, 1.001), ["Sine.backward"])])
def test_a_function_is_held_to_its_reference(gains, ops):
    class Sine(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            context.save_for_backward(x)
            return x.sin() * gains[0]

        @staticmethod
        def backward(context, cotangent):
            return cotangent * context.saved_tensors[0].cos() * gains[1]

    sine, x = Sine.apply, torch.randn(40, requires_grad=True)
    report = report_on(lambda: sine(x).sum().backward(), references={Sine: torch.sin})
    assert [finding.op for finding in report.findings] == ops and not report.unjudged, report.text
    assert "Sine has no reference" in report_on(lambda: sine(x)).text


def backend_with(spoilt):
    from functorch.compile import make_boxed_func
    from torch._dynamo.backends.common import aot_autograd

    def compiler(module, inputs):
        for node in module.graph.find_nodes(op="call_function", target=spoilt or aten.abs.default):
            node.target = lambda *args: spoilt(*args) * 1.001
        module.recompile()
        return make_boxed_func(module)

    return aot_autograd(fw_compiler=compiler)


@pytest.mark.parametrize("spoilt", [None, aten.tanh.default, aten.tanh_backward.default], ids=str)
def test_a_compiled_graph_is_judged_and_narrowed_down(spoilt):
    model = nn.Sequential(nn.Linear(8, 8), nn.Sigmoid(), nn.Linear(8, 8), nn.Tanh(), nn.Linear(8, 8))
    compiled, x = torch.compile(model, backend=backend_with(spoilt)), torch.randn(20, 8)
    compiled(x)
    report = report_on(lambda: compiled(x).sum().backward(), model)
    assert sum(result["op"].startswith("compiled graph") for result in report.results) == 2
    assert [finding.op for finding in report.findings] == [str(spoilt)] * bool(spoilt), report.text
    assert not report.unjudged


def test_the_casts_of_a_compiled_graph_are_known():
    x = torch.randn(20, dtype=torch.bfloat16)
    compiled = torch.compile(
        lambda x: torch.ops.prims.convert_element_type(x, torch.float32).exp(), backend="aot_eager"
    )
    assert report_on(lambda: compiled(x)).judged == 1


def test_a_backend_of_dynamos_own_graphs_is_judged():
    x = torch.randn(20)
    compiled = torch.compile(lambda x: x.sin(), backend=lambda module, inputs: lambda x: (x.cos(),))
    assert len(report_on(lambda: compiled(x)).findings) == 1


def test_each_distinct_call_is_judged_whatever_the_share():
    model, x = layers()
    report = report_on(lambda: model(x), share=0)
    assert (report.calls, report.judged) == (9, 3) and "6 left out" in report.text
    assert report_on(lambda: model(x), seconds=1e-9).judged == 1


def test_a_long_run_keeps_few_results_and_still_its_failure(monkeypatch):
    monkeypatch.setattr("opvet._watch.ledger.MOST_RESULTS", 5)
    x = torch.randn(4)
    with Faulty(aten.exp.default, range(20, 40)):
        report = report_on(lambda: [x.exp() for _ in range(40)])
    assert (report.judged, len(report.results), len(report.findings)) == (40, 6, 1)


def test_a_call_is_judged_as_it_was_though_its_memory_changes_unseen():
    x = torch.randn(64, 64)
    given, memory = x.clone(), x.numpy()

    def step():
        for _ in range(6):
            x.exp().numpy()[:] = 0
            memory[:] += 1

    with Faulty(aten.exp.default, [3]):
        report = report_on(step)
    assert [result["status"] == "passed" for result in report.results] == [True] * 3 + [False] + [True] * 2
    assert torch.equal(report.findings[0].args[0], given + 1 + 1 + 1)


@pytest.mark.parametrize("limit, value, most_calls", [("MOST_BYTES", 1 << 19, 4), ("MOST_CALLS", 3, 3)])
def test_the_judge_holds_the_model_back(monkeypatch, limit, value, most_calls):
    monkeypatch.setattr(f"opvet._watch.backlog.{limit}", value)
    x, waiting = torch.randn(1 << 14), []
    with package.watch() as watched:
        for _ in range(40):
            x.erf()
            waiting.append(len(watched.watcher.backlog.waiting))
    assert 0 < max(waiting) <= most_calls + 1
    assert [result["place"] for result in watched.report.results] == list(range(1, 41))


def test_the_first_wrong_call_is_the_finding_though_a_later_one_is_judged_at_once(monkeypatch):
    monkeypatch.setattr("opvet._watch.backlog.MOST_BYTES", 1 << 12)
    small, large = torch.randn(10), torch.randn(5000)
    with Faulty(aten.exp.default):
        report = report_on(lambda: (small.exp(), large.exp()))
    assert [finding.args[0].shape for finding in report.findings] == [small.shape]


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.float64])
@pytest.mark.parametrize("rows, columns", [(1, 5), (5, 1), (67, 19), (130, 64)])
def test_a_transposed_matrix_is_judged_at_the_right_entry(dtype, rows, columns):
    x = torch.randn(rows, columns, dtype=dtype).T
    assert not report_on(x.neg).findings
    x = torch.zeros_like(x)
    x[-1, 0] = 1
    with Faulty(aten.neg.default, share=0.5):
        (check,) = report_on(x.neg).findings[0].result["checks"]
    assert (check["mismatches"], check["worst"]["index"]) == (1, [columns - 1, 0])


def test_saved_calls_are_replayed(tmp_path):
    def replay(device):
        command = [find_program(), "run", tmp_path, "--device", device, "--json", "-"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        assert done.returncode < 2, done.stderr
        return json.loads(done.stdout)["summary"]

    model, x = layers()
    report_on(lambda: model(x).sum().backward(), model, save=tmp_path)
    kernels, count = tmp_path / "kernels.py", len(list(tmp_path.glob("*.h5")))
    assert replay("reference")["passed"] == count > 8
    kernels.write_text(kernels.read_text().replace("aten.gelu.default", "aten.silu.default"))
    summary = replay(kernels)
    assert (summary["passed"], summary["failed"]) == (count - 1, 1)
    with pytest.raises(package.Error, match="new or empty folder"):
        report_on(pytest.fail, save=tmp_path)


def test_the_page_has_the_calls(tmp_path):
    model, x = layers()
    report_on(lambda: model(x), model, html=tmp_path / "calls.html")
    assert "call 6, aten.gelu.default in 1.2" in (tmp_path / "calls.html").read_text()


def test_an_exception_of_the_block_goes_on():
    x = torch.randn(4)
    with pytest.raises(KeyError), Faulty(aten.exp.default), package.watch() as watched:
        raise KeyError(x.exp())
    assert found(watched.report) == [("aten.exp.default", None)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": 3}, "must be a torch.nn.Module"),
        ({"share": 2}, "from 0 to 1"),
        ({"references": {"gate": abs}}, "neither an op"),
        ({"contract": {"compoot": "tf32"}}, "compoot"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(package.Error, match=message):
        report_on(pytest.fail, **options)


TESTS = """
import torch

library = torch.library.Library("aten", "IMPL")
library.impl("sinh", lambda x: x.exp() / 2, "CPU")

def test_right(): torch.ones(4).cosh()
def test_wrong(): torch.ones(4).sinh()
def test_without_ops(): pass
"""


def test_pytest_watches_whole_tests(tmp_path):
    (tmp_path / "test_ops.py").write_text(TESTS)
    command = [sys.executable, "-m", "pytest", "-p", "opvet.pytest_plugin", "--opvet-watch", "--opvet-html=all.html"]
    path = str(next(iter(package.__path__)).removesuffix("opvet"))
    environment = {"PYTHONPATH": path, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONDONTWRITEBYTECODE": "1"}
    done = subprocess.run(
        command, cwd=tmp_path, env=os.environ | environment, capture_output=True, text=True, check=False
    )
    assert "1 failed, 2 passed" in done.stdout and "aten.sinh.default" in done.stdout, done.stdout
    assert "aten.sinh.default" in (tmp_path / "all.html").read_text()


def test_idle_threads_sleep_only_inside_a_watch():
    libraries = ctypes.CDLL(torch._C.__file__)
    if not hasattr(libraries, "kmp_get_blocktime"):
        pytest.skip("this PyTorch has GNU's OpenMP")
    before = libraries.kmp_get_blocktime()
    with package.watch():
        torch.ones(3).exp()
        assert libraries.kmp_get_blocktime() == 0
    assert libraries.kmp_get_blocktime() == before
