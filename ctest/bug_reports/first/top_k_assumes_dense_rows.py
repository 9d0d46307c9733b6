"""Top-k masking takes the vocabulary size for the row stride. https://github.com/vllm-project/vllm/issues/42684"""

import torch
import torch.nn.functional as F


def reference(logits, k):
    threshold = logits.topk(k, -1).values[:, -1:]
    return logits.masked_fill(logits < threshold, -torch.inf)


def memory(x, count):
    """The `count` entries that follow the data pointer, with zeros past the allocation."""
    left = x.untyped_storage().nbytes() // x.element_size() - x.storage_offset()
    flat = x.as_strided((min(left, count),), (1,))
    return F.pad(flat, (0, count - len(flat)))


def kernel(logits, k, *, bug):
    rows = memory(logits, logits.numel()).view(logits.shape) if bug else logits.contiguous()
    best = rows[:, :0]
    for block in rows.detach().split(8192, -1):
        best = torch.cat([best, block], -1).sort(dim=-1, descending=True).values[:, :k]
    return torch.where(rows < best[:, -1:], -torch.inf, rows)


def arguments(padding=0):
    return torch.randn(8, 1000 + padding)[:, :1000], 20


TRIGGER = {"padding": 24}
