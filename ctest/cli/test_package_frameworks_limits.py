"""`opvet.check` reports a kernel's limits, and no limit hides a failure."""

import ast

import pytest
from checking import failure_of, passes
from opvet import check_module

torch = pytest.importorskip("torch")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def kinds(findings):
    return [finding.result["kind"] for finding in findings]


def contract_in(finding):
    return ast.literal_eval(finding.result["advice"].removeprefix("contract="))


def doubled(x):
    return x + x


def with_backward(forward, backward):
    class Kernel(torch.autograd.Function):
        @staticmethod
        def forward(ctx, *inputs):
            ctx.save_for_backward(*inputs)
            return forward(*inputs)

        @staticmethod
        def backward(ctx, cotangent):
            return backward(cotangent, *ctx.saved_tensors)

    return Kernel.apply


def by_fft(x, w):
    return torch.fft.irfft(torch.fft.rfft(x) * torch.fft.rfft(w), x.shape[-1])


def causal(x, w):
    lags = torch.arange(x.shape[-1])[None] - torch.arange(x.shape[-1])[:, None]
    return x @ (w[lags.abs()] * (lags >= 0))


def causal_by_fft(x, w):
    return by_fft(*(torch.nn.functional.pad(one, (0, x.shape[-1])) for one in (x, w)))[..., : x.shape[-1]]


def test_the_error_of_an_fft_is_a_limit_whose_advice_can_be_followed():
    arguments = causal_by_fft, causal, (torch.randn(4, 200), torch.randn(200))
    (limit,) = passes(*arguments).limits
    assert limit.result["kind"] == "normwise" and limit.result["status"] == "passed"
    assert kinds(failure_of(*arguments, strict=True).report.findings) == ["normwise"]
    assert contract_in(limit) == {"extra_rms": 1e-5}
    assert not passes(*arguments, contract=contract_in(limit), strict=True).limits


@pytest.mark.parametrize("seed", range(3))
def test_no_variant_of_an_fft_fails(seed):
    arguments = torch.randn(4, 200, requires_grad=True), torch.randn(200, requires_grad=True)
    assert "normwise" in kinds(passes(causal_by_fft, causal, arguments, cases=50, seed=seed).limits)


@pytest.mark.parametrize("error, kind", [(3e-4, "accuracy"), (3, "wrong")])
def test_one_entry_beyond_that_error_fails_with_or_without_the_advice(error, kind):
    def kernel(x, w):
        out = causal_by_fft(x, w).clone()
        out[1, 0] += error
        return out

    for contract in (None, {"extra_rms": 1e-5}):
        failure = failure_of(kernel, causal, (torch.randn(4, 200), torch.randn(200)), contract=contract)
        assert kinds(failure.report.findings) == [kind] and "worst [1, 0]" in str(failure)


def test_entries_of_a_mask_in_the_result_excuse_no_other():
    hidden = torch.ones(8, 8).triu(1).bool()

    def reference(x):
        return (2 * x).masked_fill(hidden, -1e9)

    failure = failure_of(lambda x: reference(x) + 1e-3, reference, (torch.randn(8, 8),))
    assert kinds(failure.report.findings) == ["accuracy"] and "extra_rms" not in str(failure)


def test_a_normwise_output_does_not_hide_a_wrong_gradient_of_a_variant():
    def kernel(x, w):
        out = causal_by_fft(x, w)
        return out + (x - x.detach()) * (x.shape[-1] > 256)

    failure = failure_of(kernel, causal, (torch.randn(4, 200, requires_grad=True), torch.randn(200)), cases=30)
    assert failure.report.findings[0].result["kind"] == "wrong" and "grad x" in str(failure)


def test_extra_rms_goes_by_the_whole_tensor_in_tiles_too():
    x = torch.randn(2048, 1024)
    x[:1024] *= 1e-3

    def off_by(error):
        return lambda x: 3 * x + torch.zeros_like(x).index_fill(0, torch.tensor([5]), error)

    report = passes(off_by(1e-4), lambda x: 3 * x, (x,), contract={"extra_rms": 1e-4})
    assert "tiles" in report.results[0]["checks"][0]["source"]
    assert "1,024 of" in str(failure_of(off_by(4e-4), lambda x: 3 * x, (x,), contract={"extra_rms": 1e-4}))


@pytest.mark.parametrize("reused", ["cotangent", "saved"])
def test_a_backward_that_reuses_memory_is_a_limit_only_where_it_is_right(reused):
    def version(most):
        def backward(cotangent, x):
            gradient = 2 * x * cotangent * (1 if x.shape[-1] <= most else 2)
            target = cotangent if reused == "cotangent" else x.data
            return target.copy_(gradient) if target.is_contiguous() else gradient

        return with_backward(torch.square, backward)

    arguments = torch.square, (torch.randn(4, 10, requires_grad=True),)
    report = passes(version(1e9), *arguments, cases=20)
    assert kinds(report.limits)[:1] == ["overwrites"] and kinds(report.limits).count("overwrites") == 1
    assert not passes(version(1e9), *arguments, contract=contract_in(report.limits[0]), strict=True).limits
    assert kinds(failure_of(version(5), *arguments).report.findings) == ["wrong"]
    assert "is over 20" in str(failure_of(version(20), *arguments, cases=20))


def test_a_forward_that_overwrites_its_input_fails():
    failure = failure_of(lambda x: x.mul_(2), doubled, (torch.randn(4, 10),))
    assert kinds(failure.report.findings) == ["wrong"]


def test_refused_variants_are_drawn_again_inside_what_the_kernel_takes():
    def version(most):
        def kernel(x):
            assert x.is_contiguous() and x.ndim == 2 and x.shape[0] % 32 == 0 and x.shape[1] in (64, 128, 256, 512)
            return 2 * x * (x.shape[1] <= most)

        return kernel

    report = passes(version(512), doubled, (torch.randn(32, 64),), cases=30)
    assert kinds(report.limits) == ["refused"]
    assert sum(result["status"] == "passed" for result in report.results) > 25
    assert "what the kernel refuses: some layouts of x, some lengths N32, some lengths N64" in report.text
    assert "almost nothing" not in report.text
    failure = failure_of(version(256), doubled, (torch.randn(32, 64),), cases=30)
    assert failure.report.findings[0].args[0].shape == (32, 512)


def test_a_refusal_of_the_backward_hides_no_wrong_gradient():
    def backward(cotangent, x):
        assert x.shape[-1] % 64 == 0
        return 2 * cotangent * (x.shape[-1] <= 128)

    def forward(x):
        assert x.shape[-1] % 2 == 0
        return 2 * x

    failure = failure_of(with_backward(forward, backward), doubled, (torch.randn(4, 64, requires_grad=True),), cases=30)
    assert kinds(failure.report.findings) == ["wrong"] and "grad x" in str(failure)


def test_a_kernel_may_want_the_layout_that_it_was_given():
    def version(most):
        def kernel(x):
            assert x.ndim == 2 and x.T.is_contiguous()
            return 2 * x * (x.shape[1] <= most)

        return kernel

    arguments = doubled, (torch.randn(10, 4).T,)
    assert kinds(passes(version(1e9), *arguments, cases=20).limits) == ["refused"]
    assert kinds(failure_of(version(100), *arguments, cases=20).report.findings) == ["wrong"]


def test_a_kernel_that_takes_almost_nothing_is_told_so():
    def kernel(x):
        assert x.shape == (4, 10)
        return 2 * x

    report = passes(kernel, doubled, (torch.randn(4, 10),), cases=20)
    assert "the kernel takes almost nothing" in report.text and "almost nothing" in report.json["never_reached"][0]


def test_an_exception_on_the_given_arguments_fails():
    assert kinds(failure_of(lambda x: x[99], doubled, (torch.randn(4, 10),)).report.findings) == ["wrong"]


def test_a_gradient_of_another_shape_is_no_refusal():
    kernel = with_backward(doubled, lambda cotangent, x: 2 * cotangent[..., :39])
    failure = failure_of(kernel, doubled, (torch.randn(4, 10, requires_grad=True),), cases=20)
    assert "the last axis of x is over 39" in str(failure)


SOFTMAXES = {
    "softmax": lambda x: x.softmax(-1),
    "scaled, in float64": lambda x: (x.double() * 0.5).log_softmax(-1).float(),
    "logsumexp": lambda x: x.logsumexp(-1),
    "written out": lambda x: (powers := (x - x.amax(-1, keepdim=True)).exp()) / powers.sum(-1, keepdim=True),
}


@pytest.mark.parametrize("reference", SOFTMAXES.values(), ids=SOFTMAXES)
def test_a_mask_before_a_softmax_is_ordinary(reference):
    failure = failure_of(
        lambda x: reference(x.masked_fill(x == -torch.inf, 0)), reference, (torch.randn(6, 20),), cases=50
    )
    assert failure.report.findings[0].result["kind"] == "wrong"


def test_minus_infinity_before_any_other_op_is_not():
    report = passes(lambda x: x * (x > 0), torch.relu, (torch.randn(6, 20),), cases=50)
    assert kinds(report.limits) == ["nonfinite"]


def test_a_row_that_is_fully_masked_may_hold_anything():
    def reference(x, keeps):
        return (x * keeps).sum(-1) / keeps.sum(-1)

    def version(least):
        return lambda x, keeps: (x * keeps).sum(-1) / keeps.sum(-1).clamp(min=least)

    arguments = reference, (torch.randn(4, 4), torch.ones(4, 4).tril(-1).bool())
    assert passes(version(1), *arguments).results[0]["checks"][0]["undecided_by"] == {"convention": 1}
    assert "worst [1]" in str(failure_of(version(2), *arguments))


def test_finite_leaves_out_only_the_entries_without_an_answer():
    x = torch.tensor([1.0, 2.0, 3.0, 100.0])

    def saturating(x):
        return x.exp().clamp(max=3e38)

    failure_of(saturating, torch.exp, (x,))
    passes(saturating, torch.exp, (x,), contract={"finite": True})
    assert "worst [1]" in str(
        failure_of(lambda x: saturating(x) * (x != 2), torch.exp, (x,), contract={"finite": True})
    )
    failure_of(lambda x: x.log().clamp(min=-100), torch.log, (x - 1,), contract={"finite": True})


def test_the_callers_own_scale_is_ordinary_in_variants_too():
    def kernel(x):
        return 2 * x * ((x.abs() < 1e5) | (x.shape[-1] <= 20))

    failure = failure_of(kernel, doubled, (1e6 * torch.randn(4, 10),), cases=20)
    assert failure.report.findings[0].result["kind"] == "wrong"


def test_a_tiny_error_on_huge_values_alone_is_a_limit():
    def kernel(x):
        return reference(x) * (x.abs() < 1e10)

    def reference(x):
        return (x.double() / (1 + x.double().square())).float()

    assert kinds(passes(kernel, reference, (torch.randn(4, 10),), cases=50, contract={"finite": True}).limits) == [
        "range"
    ]


def test_advice_never_leaves_out_the_callers_own_arguments():
    def kernel(x):
        return (2 * x).clamp(-1e12, 1e12)

    for scale, is_offered in ((1, True), (1e6, False)):
        limits = passes(kernel, doubled, (scale * torch.randn(4, 10),), cases=50).limits
        assert any("max_abs" in limit.result.get("advice", "") for limit in limits) == is_offered


def test_all_the_advice_at_once_passes_under_strict():
    def kernel(x):
        assert x.is_contiguous()
        return (2 * x).nan_to_num(0).clamp(-1e12, 1e12)

    arguments = kernel, doubled, (torch.randn(4, 10),)
    report = passes(*arguments, cases=50, contract={"order": 0})
    assert kinds(report.limits) == ["refused", "range", "nonfinite"]
    contract = ast.literal_eval(report.text.partition("all the advice at once: contract=")[2].partition("\n")[0])
    assert contract["order"] == 0
    passes(*arguments, cases=50, contract=contract, strict=True)


def test_a_wrong_stride_is_wrong_also_where_all_values_are_alike():
    def kernel(x):
        return 2 * x.as_strided(x.shape, x.contiguous().stride()) if x.ndim == 2 and x.T.is_contiguous() else 2 * x

    failure = failure_of(kernel, doubled, (1000 + torch.rand(4, 10),), cases=50)
    assert kinds(failure.report.findings) == ["wrong"] and "accepts it" not in str(failure)


def test_the_smallest_line_of_a_module_fits_the_screen():
    def layers():
        return torch.nn.Sequential(*(torch.nn.Linear(3, 3) for _ in range(6)))

    candidate = layers()
    candidate.register_forward_hook(lambda module, inputs, out: out * (len(out) <= 20))
    failure = failure_of(candidate, layers(), (torch.randn(5, 3),), cases=12, check=check_module)
    lines = [line for line in str(failure).splitlines() if "smallest: " in line]
    assert "more inputs" in lines[0] and max(map(len, lines)) <= 120


def test_a_search_gets_no_axis_that_its_trace_cannot_afford():
    report = passes(*[lambda x: torch.searchsorted(x.sort().values, x)] * 2, (torch.randn(7),), cases=1)
    assert report.json["never_reached"] == ["N7 over 260, where the baseline costs too much"]


def test_a_nan_for_a_tiny_result_stays_wrong_where_the_reference_has_no_overflow():
    def bell(x):
        return (-x * x).exp()

    torch.manual_seed(0)
    arguments = (lambda x: torch.where(x.abs() > 8.5, torch.nan, bell(x)), bell, (torch.randn(4, 50),))
    assert failure_of(*arguments, cases=30, domains={0: (-9, 9)}).report.findings[0].result["kind"] == "wrong"
