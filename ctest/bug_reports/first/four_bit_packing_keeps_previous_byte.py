"""The packed byte is not cleared between pairs. https://github.com/bitsandbytes-foundation/bitsandbytes/pull/1721"""

import torch
import torch.nn.functional as F

NEGATIVE = [-1.0, -0.6962, -0.5251, -0.3949, -0.2844, -0.1848, -0.0911]
LEVELS = torch.tensor([*NEGATIVE, 0.0, 0.0796, 0.1609, 0.2461, 0.3379, 0.4407, 0.5626, 0.7230, 1.0])
EDGES = (LEVELS[1:] + LEVELS[:-1]) / 2


def reference(A, blocksize=64):
    blocks = F.pad(A.float().flatten(), (0, -A.numel() % blocksize)).reshape(-1, blocksize)
    absmax = blocks.abs().amax(1)
    codes = torch.bucketize(blocks / absmax.clamp(min=1e-38)[:, None], EDGES).flatten()
    codes = F.pad(codes, (0, len(codes) % 2), value=7)
    return (codes[::2] * 16 + codes[1::2])[: (A.numel() + 1) // 2].to(torch.uint8), absmax


def kernel(A, blocksize=64, *, bug):
    blocks = F.pad(A.float().flatten(), (0, -A.numel() % blocksize)).reshape(-1, blocksize)
    absmax = blocks.abs().amax(1)
    scaled = (blocks / absmax.clamp(min=1e-38)[:, None]).flatten()
    per_thread = 4 if blocksize >= 1024 else 2
    scaled = F.pad(scaled, (0, -len(scaled) % per_thread))
    codes = (15 - sum((scaled <= edge).to(torch.uint8) for edge in EDGES)).view(-1, per_thread)
    byte, stored = 0, []
    for pair in range(0, per_thread, 2):
        byte = (byte if bug else 0) | codes[:, pair] << 4 | codes[:, pair + 1]
        stored.append(byte)
    return torch.stack(stored, 1).flatten()[: (A.numel() + 1) // 2], absmax


def arguments(blocksize=64):
    return torch.randn(64, 64).half(), blocksize


TRIGGER = {"blocksize": 1024}
