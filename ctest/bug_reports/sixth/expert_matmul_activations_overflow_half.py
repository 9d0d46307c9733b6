"""The expert matmul loads float32 activations into half tiles, where large ones become infinite.
https://github.com/ggml-org/llama.cpp/pull/26223"""

import torch


def wide(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def reference(x, experts, ids):
    return torch.einsum("tk,tunk->tun", wide(x), wide(experts)[ids]).to(x.dtype)


def half_tile(x):
    # Only the range of half is modelled, not its rounding.
    return x * torch.where(x.detach().half().isinf() & x.isfinite(), torch.inf, 1.0)


def kernel(x, experts, ids, *, bug):
    rows = wide(x)
    scale = rows.new_ones(len(rows), 1)
    if not bug and rows.shape[1]:
        # A power of two brings each row into range and is put back after the product.
        largest = rows.detach().nan_to_num(0, 0, 0).abs().amax(1, keepdim=True)
        scale = (largest / 32768).clamp(min=1).log2().ceil().exp2()
    tile = half_tile(rows / scale)
    out = (wide(experts)[ids] @ tile[:, None, :, None]).squeeze(-1)
    return (out * scale[:, None]).to(x.dtype)


def arguments(scale=1.0):
    return torch.randn(32, 64) * scale, torch.randn(4, 16, 64) / 8, torch.rand(32, 4).topk(2).indices


TRIGGER = {"scale": 1e5}
