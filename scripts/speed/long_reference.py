"""A kernel file whose function has 50 small ops. It serves as both the kernel and the traced reference."""

import torch

FRAMEWORK = "torch"
CASE = {"op": "layers", "inputs": {"x": [4, 8], "gate": [4, 8]}, "outputs": ["out"]}


def layers(x: torch.Tensor, gate: torch.Tensor) -> torch.Tensor:
    for _ in range(10):
        x = torch.tanh(x * gate - x.mean(-1, keepdim=True)) + gate
    return x
