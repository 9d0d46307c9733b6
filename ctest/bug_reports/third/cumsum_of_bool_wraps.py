"""A cumulative sum of booleans adds in one bit, so it is a running xor.
https://github.com/triton-lang/triton/issues/5897"""

import torch


def wide(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def reference(input, dim=0):
    if input.is_floating_point():
        return wide(input).cumsum(dim).to(input.dtype)
    return input.cumsum(dim)


def kernel(input, dim=0, *, bug):
    out = (wide(input) if input.is_floating_point() else input.long()).movedim(dim, -1).clone()
    step = 1
    while step < out.shape[-1]:
        out = torch.cat([out[..., :step], out[..., step:] + out[..., :-step]], -1)
        if bug and input.dtype == torch.bool:
            out = out & 1
        step *= 2
    out = out.movedim(-1, dim)
    return out.to(input.dtype) if input.is_floating_point() else out


def arguments(dtype=torch.int32):
    return torch.randint(16, (8, 32)).to(dtype), 1


TRIGGER = {"dtype": torch.bool}
