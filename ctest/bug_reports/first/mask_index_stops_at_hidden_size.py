"""The mask index is wrong when the batch exceeds the hidden size. https://github.com/microsoft/onnxruntime/pull/2300"""

import torch
import torch.nn.functional as F


def reference(input_ids, word_embedding, position_embedding, gamma, beta, mask, epsilon=1e-12):
    x = word_embedding[input_ids.long()] + position_embedding[: input_ids.shape[1]]
    return F.layer_norm(x, x.shape[-1:], gamma, beta, epsilon), (mask != 0).cumprod(1).sum(1).int()


def kernel(input_ids, word_embedding, position_embedding, gamma, beta, mask, epsilon=1e-12, *, bug):
    (batch, length), hidden = input_ids.shape, word_embedding.shape[1]
    wide = torch.promote_types(word_embedding.dtype, torch.float32)
    x = word_embedding.to(wide)[input_ids.long()] + position_embedding[:length].to(wide)
    x = x - x.mean(-1, keepdim=True)
    out = x * torch.rsqrt(x.square().mean(-1, keepdim=True) + epsilon) * gamma.to(wide) + beta.to(wide)
    # One block for each sequence finds its first masked position.
    blocks = hidden if bug else batch
    mask_index = torch.zeros(len(mask), dtype=torch.int32)
    positions = torch.where(mask[:blocks] == 0, torch.arange(mask.shape[1]), mask.shape[1])
    mask_index[:blocks] = F.pad(positions, (0, 1), value=mask.shape[1]).amin(1)
    return out.to(word_embedding.dtype), mask_index


def arguments(batch=2, hidden=16):
    input_ids = torch.randint(30, (batch, 6), dtype=torch.int32)
    mask = (torch.arange(6) < torch.randint(1, 7, (batch, 1))).int()
    return input_ids, torch.randn(30, hidden), torch.randn(12, hidden), torch.randn(hidden), torch.randn(hidden), mask


TRIGGER = {"batch": 5, "hidden": 4}
