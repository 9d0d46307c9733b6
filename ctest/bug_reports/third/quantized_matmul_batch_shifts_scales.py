"""A batched quantized product moves its scales and biases on by one row for each batch entry.
https://github.com/huggingface/transformers/issues/47331"""

import torch
import torch.nn.functional as F


def wide(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def reference(x, codes, scales, biases):
    group = codes.shape[1] // scales.shape[1]
    weight = codes * wide(scales).repeat_interleave(group, 1) + wide(biases).repeat_interleave(group, 1)
    return (wide(x) @ weight.T).to(x.dtype)


def kernel(x, codes, scales, biases, *, bug):
    batches = wide(x).flatten(0, -3) if x.ndim > 2 else wide(torch.atleast_2d(x))[None]
    out = batches.new_zeros(*batches.shape[:2], len(codes))
    for z, rows in enumerate(batches):
        shift = z if bug else 0
        # Reads past the end give zeros here.
        scale, bias = (F.pad(wide(t), (0, 0, 0, shift))[shift:, :, None] for t in (scales, biases))
        out[z] = rows @ (codes.unflatten(1, (scales.shape[1], -1)) * scale + bias).flatten(1).T
    return out.view(*x.shape[:-1], len(codes)).to(x.dtype)


def arguments(batch=1):
    codes, scales = torch.randint(16, (32, 128), dtype=torch.uint8), torch.rand(32, 2) * 0.1 + 0.01
    return torch.randn(batch, 12, 128).half(), codes, scales.half(), (-8 * scales).half()


TRIGGER = {"batch": 4}
