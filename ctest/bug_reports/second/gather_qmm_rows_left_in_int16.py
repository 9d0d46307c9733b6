"""The count of rows left wraps in int16, so early tiles are not stored. https://github.com/ml-explore/mlx/pull/3922"""

import torch


def reference(x, w, scales, biases, rhs_indices):
    group_size = w.shape[-1] // scales.shape[-1]
    weights = w.float() * scales.float().repeat_interleave(group_size, -1)
    weights = weights + biases.float().repeat_interleave(group_size, -1)
    every = torch.einsum("mk,enk->men", x.float(), weights)
    return every[torch.arange(len(x)), rhs_indices.long()].to(x.dtype)


def kernel(x, w, scales, biases, rhs_indices, *, bug):
    rows = len(x)
    groups = w.float().unflatten(-1, (scales.shape[-1], -1))
    weights = (groups * scales.float()[..., None] + biases.float()[..., None]).flatten(-2)
    row = torch.arange(rows)
    left = rows - row // 32 * 32
    if bug:
        left = left.to(torch.int16)
    # Only the ragged path checks the bound of each tile.
    stored = row % 32 < left.clamp(max=32) if rows % 64 else torch.ones(rows, dtype=torch.bool)
    out = torch.zeros(rows, w.shape[1])
    for expert, weight in enumerate(weights):
        mine = row[stored & (rhs_indices == expert)]
        out = out.index_copy(0, mine, x[mine].float() @ weight.T)
    return out.to(x.dtype)


def arguments(rows=80):
    w = torch.randint(16, (4, 32, 128), dtype=torch.uint8)
    scales, biases = (torch.rand(4, 32, 2) * 0.02 + 0.01).half(), (torch.randn(4, 32, 2) * 0.02 - 0.15).half()
    return torch.randn(rows, 128).half(), w, scales, biases, torch.randint(4, (rows,)).sort().values


TRIGGER = {"rows": 32808}
