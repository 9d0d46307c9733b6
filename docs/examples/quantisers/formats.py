"""References of four block-scaled formats. Each quantiser takes a matrix, and scales blocks of its rows."""

import torch

E2M1 = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6])


def in_blocks(x: torch.Tensor, length: int) -> torch.Tensor:
    return x.float().unflatten(-1, (-1, length))


def two_in_a_byte(codes: torch.Tensor) -> torch.Tensor:
    codes = codes.flatten(-2).to(torch.uint8)
    return codes[:, ::2] | codes[:, 1::2] << 4


def to_float4(blocks: torch.Tensor) -> torch.Tensor:
    """To the nearest, with ties to the even code."""
    size = blocks.abs()
    middles = (E2M1[1:] + E2M1[:-1]).tolist()
    codes = sum(2 * size >= middle if code % 2 else 2 * size > middle for code, middle in enumerate(middles))
    return two_in_a_byte(codes + 8 * (blocks < 0)).view(torch.float4_e2m1fn_x2)


def from_float4(codes: torch.Tensor) -> torch.Tensor:
    bits = codes.view(torch.uint8)
    return torch.cat([E2M1, -E2M1])[torch.stack([bits & 15, bits >> 4], -1).flatten(-2).long()]


def mx_scales(blocks: torch.Tensor, largest_exponent: int) -> torch.Tensor:
    exponents = blocks.abs().amax(-1).view(torch.int32) >> 23
    return (exponents - largest_exponent).clamp(min=0).to(torch.uint8).view(torch.float8_e8m0fnu)


def mxfp8(x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    blocks = in_blocks(x, 32)
    scales = mx_scales(blocks, 8)
    return (blocks / scales.float()[..., None]).clamp(-448, 448).flatten(-2).to(torch.float8_e4m3fn), scales


def mxfp4(x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    blocks = in_blocks(x, 32)
    scales = mx_scales(blocks, 2)
    return to_float4(blocks / scales.float()[..., None]), scales


def nvfp4(x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    blocks = in_blocks(x, 16)
    scales = (blocks.abs().amax(-1) / 6).clamp(2**-6, 448).to(torch.float8_e4m3fn)
    return to_float4(blocks / scales.float()[..., None]), scales


def int4(x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    blocks = in_blocks(x, 32)
    scales = (blocks.abs().amax(-1) / 7).clamp(min=1e-8)
    return two_in_a_byte((blocks / scales[..., None]).round() + 8), scales


def mxfp4_linear(x: torch.Tensor, codes: torch.Tensor, scales: torch.Tensor) -> torch.Tensor:
    weight = from_float4(codes) * scales.float().repeat_interleave(32, -1)
    return x @ weight.T
