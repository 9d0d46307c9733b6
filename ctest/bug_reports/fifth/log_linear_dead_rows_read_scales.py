"""Log-linear attention loads level scales for the dead rows of its last chunk from behind the tensor.
https://github.com/fla-org/flash-linear-attention/issues/1142"""

import torch
import torch.nn.functional as F


def wide(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def levels(rows, length):
    # The bit length of row xor column, and 0 above the diagonal.
    columns = torch.arange(length)
    return torch.frexp((rows[:, None] ^ columns).double()).exponent.long() * (rows[:, None] >= columns)


def reference(q, k, v, level_scales):
    rows = torch.arange(q.shape[1])
    scales = wide(level_scales)[:, rows[:, None], levels(rows, len(rows))]
    return ((wide(q) @ wide(k).mT * scales).tril() @ wide(v)).to(q.dtype)


def kernel(q, k, v, level_scales, *, bug):
    heads, length, count = level_scales.shape
    if q.shape[:2] != (heads, length) or k.shape != q.shape:
        raise ValueError("expected the same heads and length in all inputs")
    dense = level_scales.contiguous()
    storage = dense.new_empty(0).set_(dense.untyped_storage())
    behind = storage[dense.storage_offset() + dense.numel() :][: 64 * count]
    memory = wide(torch.cat([dense.flatten(), behind, dense.new_zeros(64 * count)]))
    padded, out = F.pad(wide(q), (0, 0, 0, -length % 64)), [wide(v[:, :0])]
    for start in range(0, length, 64):
        rows = torch.arange(start, start + 64)
        first = (torch.arange(heads)[:, None] * length + rows) * count
        scales = memory[first[..., None] + levels(rows, length).clamp(max=count - 1)]
        if not bug:
            scales = torch.where(rows[:, None] < length, scales, 0)
        out.append((padded[:, start : start + 64] @ wide(k).mT * scales).tril(start) @ wide(v))
    return torch.cat(out, 1)[:, :length].to(q.dtype)


def arguments(length=64, nans_behind=0):
    q, k, v = (torch.randn(2, length, 8) for _ in range(3))
    buffer = torch.cat([torch.rand(2 * length * 8), torch.full((nans_behind,), torch.nan)])
    return q, k, v, buffer[: 2 * length * 8].view(2, length, 8)


TRIGGER = {"length": 100, "nans_behind": 256}
