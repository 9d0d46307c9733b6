"""PyTorch's minifloats as arguments and results, and its products of block-scaled operands."""

import warnings

import ml_dtypes
import numpy as np
import pytest
from checking import failure_of, is_traced, passes
from kernel_files import judge

torch = pytest.importorskip("torch")

GRID = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6])


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("name", ["e4m3fn", "e5m2", "e4m3fnuz", "e5m2fnuz", "e8m0fnu"])
def test_the_casts_of_pytorch_and_ml_dtypes_both_pass_on_every_bfloat16(name):
    dtype, of_numpy = getattr(torch, f"float8_{name}"), getattr(ml_dtypes, f"float8_{name}")

    def by_numpy(x):
        with np.errstate(all="ignore"):
            return torch.from_numpy(x.numpy().astype(of_numpy).view(np.uint8)).view(dtype)

    x = torch.arange(-(2**15), 2**15).short().view(torch.bfloat16).float()
    for kernel in (lambda x: x.to(dtype), by_numpy):
        assert is_traced(passes(kernel, lambda x: x.to(dtype), (x,), strict=True))
    failure_of(lambda x: (x * 1.01).to(dtype), lambda x: x.to(dtype), (x,))
    codes = torch.arange(256, dtype=torch.uint8).view(dtype)
    passes(
        lambda x: torch.from_numpy(x.view(torch.uint8).numpy().view(of_numpy).astype("f4")),
        lambda x: x.float(),
        (codes,),
    )


def packed(codes):
    return (codes[..., ::2] | codes[..., 1::2] << 4).to(torch.uint8).view(torch.float4_e2m1fn_x2)


def unpacked(codes):
    bits = codes.view(torch.uint8)
    return GRID[torch.stack([bits & 15, bits >> 4], -1).flatten(-2).long()]


def to_float4(x, signs_zero=True):
    sizes = torch.bucketize(x.abs(), (GRID[1:8] + GRID[:7]) / 2)
    return packed(sizes + 8 * ((x < 0) & (sizes >= 1 - signs_zero)))


def test_a_packed_result_is_judged_by_the_value_of_each_code():
    x = torch.randn(4, 32)
    assert is_traced(passes(lambda x: to_float4(x, signs_zero=False), lambda x: to_float4(x), (x,)))
    off = torch.zeros(4, 32).index_put_((torch.tensor(2), torch.tensor(27)), torch.tensor(2.0))
    assert "[2, 27]" in failure_of(lambda x: to_float4(x + off), lambda x: to_float4(x), (x,)).report.text


def test_a_packed_argument_keeps_its_dtype_in_variants_and_findings():
    def wrong_when_long(codes):
        assert codes.dtype == torch.float4_e2m1fn_x2
        return unpacked(codes) + (codes.shape[1] > 16)

    failure = failure_of(wrong_when_long, unpacked, (to_float4(torch.randn(4, 32)),), cases=10)
    assert failure.report.findings[0].args[0].dtype == torch.float4_e2m1fn_x2


def test_a_kernel_file_gets_the_float4_of_a_spec_packed(opvet):
    source = """
import torch
FRAMEWORK = "torch"
def widen(codes):
    bits = codes.view(torch.uint8)
    grid = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6])
    return torch.cat([grid, -grid])[torch.stack({}, -1).flatten(-2).long()]
"""
    case = {
        "name": "w",
        "op": "widen",
        "inputs": {"x": {"shape": [3, 8], "dtype": "float4_e2m1fn", "uniform": [-6, 6]}},
    }
    right, swapped = source.format("[bits & 15, bits >> 4]"), source.format("[bits >> 4, bits & 15]")
    defined = {**case, "definition": [{"op": "cast", "inputs": ["x"], "outputs": ["out"], "attrs": {"to": "float32"}}]}
    judge(opvet, right, [defined], status=0)
    baseline = opvet.write("eager.py", right)
    results = judge(opvet, swapped, [{**case, "outputs": ["out"]}], "--baseline", baseline, status=1)
    assert results["w"]["checks"][0]["source"] == "traced baseline"


def swizzled(scales):
    """In the order of cuBLAS."""
    rows, blocks = scales.shape
    padded = torch.nn.functional.pad(scales, (0, -blocks % 4, 0, -rows % 128))
    tiles = padded.unflatten(0, (-1, 128)).unflatten(2, (-1, 4)).transpose(1, 2)
    return tiles.reshape(-1, 4, 32, 4).transpose(1, 2).flatten()


def values_of(codes):
    return unpacked(codes) if codes.dtype == torch.float4_e2m1fn_x2 else codes.float()


def dequantised(codes, scales, block, rows=1):
    values = values_of(codes)
    return values * scales.float().repeat_interleave(block, 1).repeat_interleave(rows, 0)[: len(values)]


@pytest.fixture
def stand_in():
    """Only a GPU has these ops for blocks."""
    with torch.library._scoped_library("aten", "IMPL") as library, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield lambda name, function: library.impl(name, function, "CPU")


@pytest.mark.parametrize("has_recipe", [False, True])
@pytest.mark.parametrize(
    ("codes", "scales", "block"), [("fp8", "e8m0fnu", 32), ("fp4", "e8m0fnu", 32), ("fp4", "e4m3fn", 16)]
)
def test_a_product_with_swizzled_scales(stand_in, has_recipe, codes, scales, block):
    def in_rows(x, stored):
        places = swizzled(torch.arange(1.0, len(x) * 160 // block + 1).view(len(x), -1))
        return stored.float()[places.argsort()[(places == 0).sum() :]].view(len(x), -1)

    def on_gpu(x, y, x_scales, y_scales, *_):
        return dequantised(x, in_rows(x, x_scales), block) @ dequantised(y.T, in_rows(y.T, y_scales), block).T

    def reference(x, y, x_scales, y_scales):
        a, b = (swizzled(one.view(torch.uint8)).view(one.dtype) for one in (x_scales, y_scales))
        if not has_recipe:
            return torch._scaled_mm(x, y.T, a, b, out_dtype=torch.float32)
        recipe = [2 if block == 16 else 3]
        return torch._scaled_mm_v2(x, y.T, [a], recipe, [1], [b], recipe, [1], None, torch.float32)

    def kernel(x, y, x_scales, y_scales):
        return dequantised(x, x_scales, block) @ dequantised(y, y_scales, block).T

    stand_in("_scaled_mm", on_gpu)
    stand_in("_scaled_mm_v2", lambda x, y, a, _recipe, _swizzle, b, *_: on_gpu(x, y, a[0], b[0]))
    quantised = to_float4 if codes == "fp4" else lambda x: x.to(torch.float8_e4m3fn)
    drawn = [(torch.rand(rows, 160 // block) * 8 + 0.5).to(getattr(torch, f"float8_{scales}")) for rows in (130, 40)]
    arguments = (quantised(torch.randn(130, 160)), quantised(torch.randn(40, 160)), *drawn)
    assert is_traced(passes(kernel, reference, arguments))
    failure_of(lambda x, y, a, b: kernel(x, y, a, b.float().roll(1, 1)), reference, arguments)


def test_a_product_with_scales_for_blocks_and_tiles_of_128(stand_in):
    def kernel(x, y, x_scales, y_scales):
        return dequantised(x, x_scales, 128) @ dequantised(y.T, y_scales.T, 128, rows=128).T

    def reference(x, y, x_scales, y_scales):
        return torch._scaled_mm(x, y, x_scales, y_scales, out_dtype=torch.float32)

    stand_in("_scaled_mm", lambda *arguments: kernel(*arguments[:4]))
    x, y = torch.randn(3, 256).to(torch.float8_e4m3fn), torch.randn(256, 144).to(torch.float8_e4m3fn)
    arguments = x, y, torch.rand(3, 2), torch.rand(2, 2)
    assert is_traced(passes(kernel, reference, arguments))
    failure_of(lambda x, y, a, b: kernel(x, y, a, b.T), reference, arguments)


def test_a_scaled_product_in_groups(stand_in):
    def kernel(x, y, x_scales, y_scales, ends):
        experts = torch.bucketize(torch.arange(len(x)), ends, right=True)
        return ((x.float() * x_scales[:, None])[:, None] @ (y.float() * y_scales[:, None])[experts])[:, 0]

    def reference(*arguments):
        return torch._scaled_grouped_mm(*arguments, out_dtype=torch.float32)

    stand_in("_scaled_grouped_mm", lambda *arguments: kernel(*arguments[:5]))
    x, y = torch.randn(7, 16).to(torch.float8_e4m3fn), torch.randn(2, 16, 5).to(torch.float8_e4m3fn)
    arguments = x, y, torch.rand(7), torch.rand(2, 5), torch.tensor([3, 7], dtype=torch.int32)
    assert is_traced(passes(kernel, reference, arguments))
    failure_of(lambda x, y, a, b, ends: kernel(x, y, a, b.flip(0), ends), reference, arguments)
