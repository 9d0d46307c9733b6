"""The allowances for matrix units and for partial sums, each with a fault just beyond it."""

import pytest
from checking import error_of, failure_of, passes

torch = pytest.importorskip("torch")
gpu = pytest.importorskip("gpu_arithmetic")
E4M3 = torch.float8_e4m3fn


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def plain(a, b):
    return a.float() @ b.float()


def as_sum(a, b):
    return (a.float()[:, :, None] * b.float()).sum(1)


def on(name):
    return lambda a, b, c=None: gpu.mma(a, b, c, gpu=name)


def factors(draw, dtype, depth, rows=8):
    return draw(rows, depth).to(dtype), draw(depth, 16).to(dtype)


@pytest.mark.parametrize("reference", [plain, as_sum])
@pytest.mark.parametrize("name", ["volta", "ampere", "ada", "hopper", "blackwell"])
def test_a_long_half_product_comes_out_small_on_a_gpu_only(name, reference):
    args = factors(torch.rand, torch.float16, 4096)
    failure_of(on(name), reference, args)
    passes(on(name), reference, args, contract={"arithmetic": name})
    failure_of(lambda a, b: on(name)(a, b) * 0.999, reference, args, contract={"arithmetic": name})
    failure_of(lambda a, b: on(name)(a[:, 1:], b[1:]), reference, args, contract={"arithmetic": name})


@pytest.mark.parametrize("seed", range(3))
def test_the_model_passes_any_shape_scale_and_sign(seed):
    generator = torch.Generator().manual_seed(seed)

    def pick(*options):
        return options[torch.randint(len(options), (), generator=generator)]

    for _ in range(12):
        name = pick("volta", "ampere", "ada", "hopper", "blackwell", "cdna2", "cdna3")
        dtype = pick(torch.float16, torch.bfloat16, *[E4M3] * (1 in gpu.UNITS[name]))
        depth = pick(3, 32, 128) if dtype == E4M3 else pick(1, 17, 300, 2048)
        a, b = (
            (torch.randn(shape, generator=generator) * pick(0.05, 1, 4) + pick(0, 0, 1, -3)).to(dtype)
            for shape in ((5, depth), (depth, 9))
        )
        start = torch.randn(5, 9, generator=generator) * pick(0, 1, 1000)
        passes(on(name), lambda a, b, c: plain(a, b) + c, (a, b, start), contract={"arithmetic": name})


def test_the_bias_of_the_unit_adds_up_in_a_later_sum():
    args = factors(torch.rand, E4M3, 128, rows=64)
    contract = {"arithmetic": "hopper"}
    passes(lambda a, b: gpu.mma(a, b).sum(0), lambda a, b: plain(a, b).sum(0), args, contract=contract)
    failure_of(lambda a, b: gpu.mma(a, b).sum(0) * 0.98, lambda a, b: plain(a, b).sum(0), args, contract=contract)


def test_a_float8_sum_must_move_to_float32():
    def promoted(a, b):
        return sum(map(gpu.mma, a.split(128, 1), b.split(128)))

    args, contract = factors(torch.rand, E4M3, 4096), {"arithmetic": "hopper"}
    passes(promoted, plain, args, contract=contract)
    failure_of(gpu.mma, plain, args, contract=contract)
    failure_of(promoted, plain, args, contract={"arithmetic": "blackwell"})


def test_a_sum_that_starts_from_a_large_number_is_cut_at_its_size():
    args, contract = (*factors(torch.randn, E4M3, 32), 300 * torch.randn(8, 16)), {"arithmetic": "ada"}

    def reference(a, b, c):
        return c + plain(a, b)

    passes(on("ada"), reference, args, contract=contract)
    failure_of(lambda a, b, c: on("ada")(a, b, c * 1.01), reference, args, contract=contract)


def test_float32_products_and_sums_of_squares_stay_as_they_are():
    def resolution(function, args, name):
        report = passes(function, function, args, contract={"arithmetic": name})
        return report.results[0]["checks"][0]["resolution"]

    wide, halves = factors(torch.rand, torch.float32, 1024), factors(torch.rand, torch.float16, 1024)
    assert resolution(plain, wide, "volta") == resolution(plain, wide, "ieee")
    assert resolution(plain, halves, "volta") > 1.5 * resolution(plain, halves, "ieee")
    squares = (lambda a: a.float().square().sum(-1)), halves[:1]
    assert resolution(*squares, "volta") == resolution(*squares, "ieee")


def test_only_cdna2_flushes_subnormal_operands():
    args = (torch.randn(8, 256) * 1e-3).half(), torch.randn(256, 16).half()
    passes(on("cdna2"), plain, args, contract={"arithmetic": "cdna2"})
    failure_of(on("cdna2"), plain, args, contract={"arithmetic": "cdna3"})
    failure_of(lambda a, b: on("cdna2")(a * (a.abs() > 2**-12), b), plain, args, contract={"arithmetic": "cdna2"})


def test_a_large_case_has_the_same_allowances_in_tiles():
    a, b = (torch.randn(2048, 32).to(E4M3), torch.randn(32, 1024).to(E4M3))
    out = torch.cat([gpu.mma(rows, b) for rows in a.split(128)])

    def kernel(x, y):
        return out.clone() if x.float().equal(a.float()) else plain(x, y)

    assert "in tiles" in str(passes(kernel, plain, (a, b), contract={"arithmetic": "hopper"}).results)
    out[2000, 3] += 0.05
    assert "worst [2000, 3]" in str(failure_of(kernel, plain, (a, b), contract={"arithmetic": "hopper"}))


def test_an_unknown_arithmetic_is_refused_with_the_names():
    error = error_of(plain, plain, factors(torch.rand, torch.float16, 4), contract={"arithmetic": "Hoper"})
    assert all(name in error for name in ("ieee", "blackwell", "cdna3", 'did you mean "hopper"'))


def split_k(a, b):
    return torch.stack([x @ y for x, y in zip(a.chunk(8, 1), b.chunk(8))]).sum(0)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("reference", [torch.matmul, lambda a, b: as_sum(a, b).to(a.dtype)])
def test_declared_partial_sums_pass_and_hide_no_term(dtype, reference):
    args, contract = factors(torch.randn, dtype, 256, rows=32), {"partial_sums": 8}
    offer = str(failure_of(split_k, reference, args))
    assert "matches half partial sums" in offer and '{"partial_sums": ' in offer and "extra_abs" not in offer
    passes(split_k, reference, args, contract=contract)
    failure_of(lambda a, b: split_k(a[:, 1:], b[1:]), reference, args, contract=contract)


def test_partial_sums_loosen_neither_a_float32_result_nor_a_row_statistic():
    contract = {"partial_sums": 64}
    failure_of(lambda a, b: split_k(a, b).float(), plain, factors(torch.randn, torch.float16, 256), contract=contract)

    def centred(x, gain=1.0):
        return (x.float() - x.float().mean(-1, keepdim=True) * gain).half()

    failure_of(lambda x: centred(x, 1.001), centred, (torch.rand(4, 512).half(),), contract=contract)


def test_partial_sums_hold_against_a_measured_reference():
    def kernel(a, b, skipped=0):
        return split_k(torch.tensor(a[:, skipped:]), torch.tensor(b[skipped:])).numpy()

    args = [factor.numpy() for factor in factors(torch.randn, torch.float16, 256, rows=32)]
    plain_report = passes(lambda a, b: a @ b, lambda a, b: a @ b, args)
    report = passes(kernel, lambda a, b: a @ b, args, contract={"partial_sums": 8})
    assert report.results[0]["checks"][0]["resolution"] > plain_report.results[0]["checks"][0]["resolution"]
    failure_of(lambda a, b: kernel(a, b, 1), lambda a, b: a @ b, args, contract={"partial_sums": 8})


def test_atomics_in_a_gradient_are_partial_sums():
    class Scale(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x, weight):
            ctx.save_for_backward(x)
            return x * weight

        @staticmethod
        def backward(ctx, d_out):
            return None, sum(part.sum(0).half() for part in (ctx.saved_tensors[0].float() * d_out).chunk(32))

    def reference(x, weight):
        return (x.float() * weight.float()).half()

    args = torch.randn(256, 128).half(), torch.randn(128).half().requires_grad_()
    failure_of(Scale.apply, reference, args)
    passes(Scale.apply, reference, args, contract={"partial_sums": 32})


def tf32(x):
    return (x.view(torch.int32) & -0x2000).view(torch.float32)


def two_layers(x, w):
    return (x @ w).tanh() @ w


def advice_for(kernel, reference, args, **options):
    lines = str(failure_of(kernel, reference, args, **options)).splitlines()
    return "\n".join(line for line in lines if "matches" in line or "kind" in line)


def test_a_trade_off_is_named_and_its_key_is_offered():
    args = torch.randn(24, 32), torch.randn(32, 32) / 5
    in_tf32 = advice_for(lambda x, w: tf32((x @ w).tanh()) @ tf32(w), two_layers, args)
    assert "TF32" in in_tf32 and '{"compute": "tf32"}' in in_tf32
    in_half = advice_for(lambda x: (x.half().exp() - 1).float() * x, lambda x: (x.exp() - 1) * x, args[:1])
    assert "half steps" in in_half and '{"compute": "float16"}' in in_half


@pytest.mark.parametrize(
    "fault",
    [
        lambda x, w: two_layers(x, w) * 1.000016,
        lambda x, w: two_layers(x, w) + 1.6e-5 * (1e4 * two_layers(x, w)).sin(),
        lambda x, w: two_layers(x, w) * 1.002,
        lambda x, w: (x @ w * 1.001).tanh() @ w,
    ],
)
def test_no_trade_off_is_named_that_does_not_fit(fault):
    advice = advice_for(
        fault,
        two_layers,
        (torch.randn(24, 32), torch.randn(32, 32) / 5),
        cases=4,
        max_entries=2000,
        shapes=[["n", 32], [32, 32]],
    )
    assert "kind: accuracy" in advice and "matches" not in advice and "compute" not in advice


def test_variants_that_a_trade_off_takes_far_off_are_no_finding_of_their_own():
    def attend(q, k, rounded=lambda x: x):
        return (rounded(q.contiguous()) @ rounded(k.contiguous()).mT).softmax(-1)

    args, ordinary = (torch.randn(17, 16), torch.randn(17, 16)), {"finite": True, "max_abs": 200, "min_abs": 1e-6}
    mismatch = failure_of(lambda q, k: attend(q, k, tf32), attend, args, cases=30, max_entries=2000, contract=ordinary)
    assert {finding.result["contract"] for finding in mismatch.report.findings} == {'{"compute": "tf32"}'}


@pytest.mark.parametrize("function", [lambda s: s.softmax(-1), lambda s: (s - s[:, :1]).sigmoid()])
def test_an_error_far_over_one_may_take_an_exponential_off_its_flat_part(function):
    def kernel(q, k, scale=1.0):
        return function(tf32(q) @ tf32(k).mT * scale)

    def reference(q, k):
        return function(q @ k.mT)

    for seed in range(8):
        torch.manual_seed(seed)
        args = 100 * torch.randn(300, 16), 100 * torch.randn(1, 16) + 3 * torch.randn(17, 16)
        passes(kernel, reference, args, contract={"compute": "tf32"})
    failure_of(lambda q, k: kernel(q, k, -1.0), reference, args, contract={"compute": "tf32"})
