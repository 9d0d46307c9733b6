"""Right and wrong kernels for the references in formats.py."""

import formats
import opvet
import pytest
import torch
from torch import Tensor

torch.manual_seed(0)
X = torch.randn(8, 128)


def test_mxfp8_by_frexp() -> None:
    def kernel(x: Tensor) -> tuple[Tensor, Tensor]:
        blocks = formats.in_blocks(x, 32)
        peaks = blocks.abs().amax(-1, keepdim=True).clamp(min=2**-119)
        exponents = torch.frexp(peaks).exponent - 9
        codes = torch.ldexp(blocks, -exponents).clamp(-448, 448).flatten(-2).to(torch.float8_e4m3fn)
        return codes, (exponents[..., 0] + 127).to(torch.uint8).view(torch.float8_e8m0fnu)

    opvet.check(kernel, formats.mxfp8, (X,), cases=10)


def test_mxfp4_with_ties_to_the_lower_code() -> None:
    def kernel(x: Tensor) -> tuple[Tensor, Tensor]:
        blocks = formats.in_blocks(x, 32)
        scales = formats.mx_scales(blocks, 2)
        scaled = blocks / scales.float()[..., None]
        codes = torch.bucketize(scaled.abs(), (formats.E2M1[1:] + formats.E2M1[:-1]) / 2) + 8 * (scaled < 0)
        return formats.two_in_a_byte(codes).view(torch.float4_e2m1fn_x2), scales

    with pytest.raises(opvet.Mismatch):
        opvet.check(kernel, formats.mxfp4, (X.bfloat16(),), cases=0)


def test_nvfp4_that_divides_by_the_scale_before_it_is_rounded() -> None:
    def kernel(x: Tensor) -> tuple[Tensor, Tensor]:
        blocks = formats.in_blocks(x, 16)
        scales = (blocks.abs().amax(-1) / 6).clamp(2**-6, 448)
        return formats.to_float4(blocks / scales[..., None]), scales.to(torch.float8_e4m3fn)

    with pytest.raises(opvet.Mismatch):
        opvet.check(kernel, formats.nvfp4, (X,), cases=0)


def test_int4_by_the_reciprocal() -> None:
    def kernel(x: Tensor) -> tuple[Tensor, Tensor]:
        blocks = formats.in_blocks(x, 32)
        scales = (blocks.abs().amax(-1) * (1 / 7)).clamp(min=1e-8)
        return formats.two_in_a_byte((blocks * scales.reciprocal()[..., None]).round() + 8), scales

    opvet.check(kernel, formats.int4, (X,), cases=10)


def test_a_product_that_scales_the_sum_of_each_block() -> None:
    def kernel(x: Tensor, codes: Tensor, scales: Tensor) -> Tensor:
        weight = formats.in_blocks(formats.from_float4(codes), 32)
        return (torch.einsum("mbk,nbk->mnb", formats.in_blocks(x, 32), weight) * scales.float()).sum(-1)

    opvet.check(kernel, formats.mxfp4_linear, (X, *formats.mxfp4(torch.randn(24, 128))), cases=10)
