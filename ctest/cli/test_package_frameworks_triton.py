"""What the variants of a check cost in Triton's benchmarks and compilations."""

import contextlib
import os
from types import SimpleNamespace

import opvet as package
import pytest
from checking import failure_of, python
from opvet._serving.triton_budget import TritonBudget
from opvet._serving.triton_twins import MOST_SPECIALISATIONS

os.environ["TRITON_INTERPRET"] = "1"
torch = pytest.importorskip("torch")
triton = pytest.importorskip("triton")
tl = triton.language

torch.manual_seed(0)
X = torch.randn(100)
SMALL = {"cases": 12, "max_entries": 500}


def add_to(xs, outs, count, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(outs + at, tl.load(outs + at, at < count) + 2 * tl.load(xs + at, at < count), at < count)


class Tuned:
    """Doubles a tensor with an autotuned kernel, whose benchmark finds blocks of 64 the fastest."""

    def __init__(self, pre_hook=None, **keywords):
        self.benchmarks, self.blocks = [], []
        configs = [triton.Config({"BLOCK": block}, pre_hook=pre_hook) for block in (32, 64, 128)]
        tune = triton.autotune(configs, ["count"], do_bench=self.bench, restore_value=["outs"], **keywords)
        self.tuner = tune(triton.jit(add_to))

    def bench(self, call, quantiles):
        call()
        self.benchmarks.append(self.latest)
        return [abs(self.latest - 64)] * len(quantiles)

    def grid(self, arguments):
        self.latest = arguments["BLOCK"]
        return (triton.cdiv(arguments["count"], arguments["BLOCK"]),)

    def __call__(self, x, start=0.0):
        out = torch.full(x.shape, start)
        self.tuner[self.grid](x.contiguous(), out, x.numel())
        self.blocks.append((x.numel(), self.tuner.best_config.kwargs["BLOCK"]))
        return out


def doubled(x):
    return x + x


@contextlib.contextmanager
def in_variant(budget=None):
    with contextlib.ExitStack() as stack:
        (budget or TritonBudget()).enter(stack)
        yield


def test_variants_reuse_the_tuned_config_and_leave_no_key():
    kernel, runs = Tuned(), (triton.runtime.Autotuner.run, triton.JITFunction.run)
    package.check(kernel, doubled, (X,), **SMALL)
    assert kernel.benchmarks == [32, 64, 128]
    assert len(set(kernel.blocks)) > 5 and {block for _, block in kernel.blocks} == {64}
    assert [key[0] for key in kernel.tuner.cache] == [100]
    assert runs == (triton.runtime.Autotuner.run, triton.JITFunction.run)
    kernel(torch.ones(7))
    assert len(kernel.benchmarks) == 6


def test_a_variant_gets_only_a_config_that_pruning_leaves():
    def prune(configs, arguments, **_):
        return [config for config in configs if arguments["count"] >= 64 or config.kwargs["BLOCK"] != 64]

    kernel = Tuned(prune_configs_by={"early_config_prune": prune})
    package.check(kernel, doubled, (X,), **SMALL)
    assert {(count >= 64, block) for count, block in kernel.blocks} == {(True, 64), (False, 32)}
    assert len(kernel.benchmarks) == 3


def test_hooks_and_resets_run_as_after_a_benchmark():
    hooked = Tuned(pre_hook=lambda arguments: arguments["outs"].zero_())
    package.check(lambda x: hooked(x, start=1.0), doubled, (X,), **SMALL)
    # Triton resets only for a new key, so a kernel must not count on it.
    reset, budget = Tuned(reset_to_zero=["outs"]), TritonBudget()
    for left in (0, 1):
        with in_variant(budget):
            assert torch.equal(reset(X, start=1.0), left + 2 * X)
    assert (reset.benchmarks, reset.tuner.cache) == ([], {})


def test_a_config_that_does_not_fit_gives_way_to_the_next():
    def require_room(arguments):
        if arguments["BLOCK"] < arguments["count"]:
            raise triton.OutOfResources(arguments["count"], arguments["BLOCK"], "shared memory")

    kernel = Tuned(pre_hook=require_room)
    with in_variant():
        assert torch.equal(kernel(X), 2 * X) and kernel.blocks == [(100, 128)]
        with pytest.raises(triton.OutOfResources):
            kernel(torch.ones(200))


def test_variants_neither_read_nor_write_the_cache_on_disk():
    kernel = Tuned()
    kernel.tuner.cache_results = True
    kernel.tuner.check_disk_cache = lambda *_: pytest.fail("it has asked the disk")
    with in_variant():
        kernel(X)
    assert kernel.tuner.cache_results


def test_a_fault_is_still_found():
    kernel = Tuned()
    failure = failure_of(lambda x: kernel(x) * (x.numel() < 130), doubled, (X,), **SMALL)
    assert failure.report.findings[0].args[0].numel() == 130


def test_the_interpreter_ends_only_variants_that_are_far_longer_than_the_given_call():
    function, finished = triton.jit(add_to), []

    def kernel(x):
        out = torch.zeros(x.shape)
        function[(x.numel(),)](x.contiguous(), out, x.numel(), BLOCK=1)
        finished.append(x.numel())
        return out

    # A program takes about 40 steps, so the given call is itself over the budget.
    report = package.check(kernel, doubled, (torch.randn(400),), cases=8, max_entries=5000)
    assert 400 in finished and max(finished) <= 800
    assert any("interpreter would take too long" in phrase for phrase in report.json["never_reached"])
    assert not report.limits


def test_a_check_imports_no_triton(tmp_path):
    source = "import sys, numpy, opvet; opvet.check(abs, numpy.abs, (numpy.ones(3),), cases=2);"
    assert python(tmp_path, "-c", source + "assert 'triton' not in sys.modules").returncode == 0


class Gpu:
    """A driver for which Triton specialises as for an H100. It lists what is compiled and launched."""

    def __init__(self):
        self.compiled, self.launched = [], []
        self.can_compile = lambda source: True

    def get_current_device(self):
        return 0

    def get_current_stream(self, device):
        return 0

    def get_current_target(self):
        return triton.backends.compiler.GPUTarget("cuda", 90, 32)

    def compile(self, source, **_):
        if not self.can_compile(source):
            raise RuntimeError("PassManager::run failed")
        self.compiled.append(source)
        return SimpleNamespace(
            run=lambda *_: self.launched.append(source),
            launch_metadata=lambda *_: None,
            _init_handles=lambda: None,
            function=None,
            packed_metadata=None,
        )


@pytest.fixture
def gpu(monkeypatch):
    driver = Gpu()
    monkeypatch.setattr(triton.runtime.driver, "_active", driver)
    monkeypatch.setattr(triton.compiler, "compile", driver.compile)
    return driver


def product(a, b, out, M, N, K, a_row, a_column, b_row, b_column, out_row, out_column, BLOCK: tl.constexpr):
    pass


def launch_product(function, a, b):
    out = a @ b
    function[(1,)](a, b, out, *out.shape, len(b), *a.stride(), *b.stride(), *out.stride(), BLOCK=32)
    return out


def test_fifty_variants_of_a_product_compile_few_kernels(gpu):
    function, calls = triton.JITFunction(product), []
    function.add_pre_run_hook(lambda *args, **_: calls.append(args))
    arguments = (torch.randn(32, 48), torch.randn(48, 64))
    package.check(lambda a, b: launch_product(function, a, b), torch.mm, arguments, max_entries=20_000)
    own = [source for source in gpu.compiled if source.fn is function]
    assert MOST_SPECIALISATIONS <= len(own) <= 1 + MOST_SPECIALISATIONS  # the given arguments may have another
    assert len(gpu.launched) == len(calls)
    assert not any(parameter.do_not_specialize for parameter in function.params)

    spared, gpu.compiled = len(gpu.compiled), []
    unsparing = triton.JITFunction(product)
    for call in calls:
        unsparing[(1,)](*call, BLOCK=32)
    assert len(gpu.compiled) > 1.5 * spared


def launch_all_classes(function):
    for m in (1, 16, 17):
        for n in (1, 16, 17):
            for k in (1, 16, 17):
                function[(1,)](X, X, X, m, n, k, 16, 1, 16, 1, 16, 1, BLOCK=32)


def constants_of(source):
    return {source.fn.arg_names[path[0]] for path in source.constants}


def test_a_twin_still_specialises_on_what_has_not_varied(gpu):
    with in_variant():
        launch_all_classes(triton.JITFunction(product))
    assert len(gpu.compiled) == MOST_SPECIALISATIONS + 2  # one twin for N and K, and one with M too
    assert constants_of(gpu.launched[0]) == {"M", "N", "K", "a_column", "b_column", "out_column", "BLOCK"}
    assert constants_of(gpu.launched[-1]) == {"a_column", "b_column", "out_column", "BLOCK"}


def test_the_real_function_runs_where_its_twin_does_not_compile(gpu):
    function, tried = triton.JITFunction(product), []
    gpu.can_compile = lambda source: source.fn is function or tried.append(source)
    with in_variant():
        launch_all_classes(function)
    assert [source.fn for source in gpu.launched] == [function] * 27
    assert len(tried) == 2


def test_a_watch_lists_a_bare_launch_and_judges_one_in_a_function():
    tuned = Tuned()

    class Double(torch.autograd.Function):
        @staticmethod
        def forward(context, x, start):
            return tuned(x, start)

    with package.watch() as watched:
        tuned(X.exp())
    assert (watched.report.judged, watched.report.unjudged) == (1, {"triton.add_to": 1})
    with pytest.raises(package.Mismatch) as raised, package.watch(references={Double: lambda x, start: 2 * x}):
        Double.apply(X, 0.0)
        Double.apply(X, 1.0)
    report = raised.value.report
    assert [result["status"] for result in report.results] == ["passed", "failed"] and not report.unjudged
