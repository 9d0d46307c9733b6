"""Checks PyTorch's own attention, which is right, against plain ways to write it. It prints each finding."""

import argparse
import itertools
import sys
from collections.abc import Callable

import opvet
import torch
import torch.nn.functional as F
from torch import Tensor

# Models' values lie within these bounds, by which opvet tells a failure of kind `range` from the others.
ORDINARY_VALUES: dict[str, dict[str, float]] = {
    "float32": {"finite": True, "max_abs": 1e4, "min_abs": 1e-12},
    "bfloat16": {"finite": True, "max_abs": 1e4, "min_abs": 1e-12},
    "float16": {"finite": True, "max_abs": 200},
}


def fused(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return F.scaled_dot_product_attention(q, k, v)


def written_out(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return ((q.float() @ k.float().mT * q.shape[-1] ** -0.5).softmax(-1) @ v.float()).to(q.dtype)


def upcast(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return F.scaled_dot_product_attention(q.float(), k.float(), v.float()).to(q.dtype)


def passes(reference: Callable[..., Tensor], dtype: str, seed: int, device: str) -> bool:
    torch.manual_seed(seed)
    args = [torch.randn(2, 3, 17, 16).to(device, getattr(torch, dtype)).requires_grad_() for _ in range(3)]
    try:
        opvet.check(fused, reference, args, seed=seed, contract=ORDINARY_VALUES[dtype])
    except opvet.Mismatch as mismatch:
        print(f"{reference.__name__}, {dtype}, seed {seed}:\n{mismatch.report.text}", flush=True)
        return False
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", nargs="*", type=int, default=range(20))
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    checks = itertools.product(options.seeds, ORDINARY_VALUES, (written_out, upcast))
    verdicts = [passes(reference, dtype, seed, options.device) for seed, dtype, reference in checks]
    print(f"{sum(verdicts)} of {len(verdicts)} checks passed")
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
