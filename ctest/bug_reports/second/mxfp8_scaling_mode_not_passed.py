"""The wrapper drops scaling_mode, so the cast always rounds its scale up. https://github.com/pytorch/ao/pull/3686"""

import torch


def reference(x, block_size=32, scaling_mode="rceil"):
    """Casts to MXFP8 in blocks down each column, and back."""
    blocks = x.float().unflatten(0, (-1, block_size))
    amax = blocks.abs().amax(1, keepdim=True).double()
    exponent = {"rceil": (amax / 448).log2().ceil(), "floor": amax.log2().floor() - 8}[scaling_mode]
    scale = torch.exp2(exponent.clamp(-127, 127)).float()
    data = (blocks / scale).clamp(-448, 448).to(torch.float8_e4m3fn)
    return (data.float() * scale).flatten(0, 1).to(x.dtype)


def cast_columns(x, block_size, scaling_mode="rceil"):
    blocks = x.float().T.unflatten(1, (-1, block_size))
    amax = blocks.detach().abs().amax(-1, keepdim=True)
    fraction, exponent = torch.frexp(amax)
    exponent = exponent - 9 + {"rceil": (fraction > 0.875).int(), "floor": 0}[scaling_mode]
    exponent = exponent.float().masked_fill(amax == 0, -127).where(amax.isfinite(), amax)
    scale = torch.exp2(exponent.clamp(-127, 127).double()).float()
    return (blocks / scale).clamp(-448, 448).to(torch.float8_e4m3fn), scale


def kernel(x, block_size=32, scaling_mode="rceil", *, bug):
    data, scale = cast_columns(x, block_size) if bug else cast_columns(x, block_size, scaling_mode)
    return (data.float() * scale).flatten(1).T.to(x.dtype).contiguous()


def arguments(scaling_mode="rceil"):
    return torch.randn(128, 128).bfloat16(), 32, scaling_mode


TRIGGER = {"scaling_mode": "floor"}
