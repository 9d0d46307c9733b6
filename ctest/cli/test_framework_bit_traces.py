"""References that read or build the bits of floats, as block-scaled quantisers do."""

import pytest
from checking import failure_of, is_traced, passes

torch = pytest.importorskip("torch")

GRID = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6])


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def floor_by_bits(peak):
    return (peak.view(torch.int32) & 0x7F800000).view(torch.float32) / 4


def ceiling_by_bits(peak):
    bits = (peak / 6).view(torch.int32)
    return (((bits >> 23) + (bits & 0x7FFFFF != 0)).int() << 23).view(torch.float32)


def floor_by_frexp(peak):
    return torch.ldexp(torch.ones_like(peak), torch.frexp(peak).exponent - 3)


def floor_by_bytes(peak):
    high, top = peak.view(torch.uint8).int()[..., 2:].split(1, -1)
    return torch.exp2((top * 2 + (high >> 7)).float() - 129)


def mxfp4(x, scale_of, gain=1.0):
    blocks = x.float().unflatten(-1, (-1, 32))
    scales = scale_of(blocks.abs().amax(-1, keepdim=True).clamp(min=2**-100))
    scaled = blocks / scales * gain
    codes = torch.bucketize(scaled.abs(), (GRID[1:] + GRID[:-1]) / 2) + 8 * scaled.signbit()
    codes = codes.to(torch.uint8).flatten(-2)
    return (codes[:, ::2] | codes[:, 1::2] << 4).view(torch.int32), scales[..., 0]


@pytest.mark.parametrize("scale_of", [floor_by_bits, ceiling_by_bits, floor_by_frexp, floor_by_bytes])
def test_a_quantiser_is_judged_code_by_code(scale_of):
    def reference(x):
        return mxfp4(x, scale_of)

    arguments = (torch.randn(16, 128).bfloat16(),)
    assert is_traced(passes(reference, reference, arguments))
    failure_of(lambda x: mxfp4(x, scale_of, gain=1.02), reference, arguments)
    failure_of(lambda x: mxfp4(x, lambda peak: 2 * scale_of(peak)), reference, arguments)


def test_each_way_to_the_same_scale_passes_on_variants():
    arguments = (torch.randn(4, 64),)
    assert passes(lambda x: mxfp4(x, floor_by_frexp), lambda x: mxfp4(x, floor_by_bits), arguments, cases=20)


@pytest.mark.parametrize("dtype", [torch.int16, torch.uint8, torch.int32, torch.int64, torch.float16])
def test_any_view_of_an_input_is_exact(dtype):
    def viewed(x):
        return x.t()[1:].contiguous().view(dtype).to(torch.float32 if dtype.is_floating_point else dtype)

    arguments = (torch.randn(8, 5).bfloat16(),)
    assert is_traced(passes(viewed, viewed, arguments))
    failure_of(lambda x: viewed(x.index_fill(1, torch.tensor([2]), 1)), viewed, arguments)


def test_the_bits_of_a_rounded_value_may_differ_by_its_rounding():
    def reference(x):
        return (x / 3).view(torch.int32)

    arguments = (torch.randn(500),)
    assert is_traced(passes(lambda x: (x * (1 / 3)).view(torch.int32), reference, arguments))
    failure_of(lambda x: reference(x) + 100, reference, arguments)


def test_frexp_and_copysign_have_gradients():
    def reference(x, y):
        return torch.frexp(x).mantissa.copysign(y)

    arguments = torch.randn(4, 9, requires_grad=True), torch.randn(4, 9).index_fill(1, torch.tensor([0]), -0.0)
    assert is_traced(passes(reference, reference, arguments))
    failure_of(lambda x, y: reference(x, y + 0.0), reference, arguments)
