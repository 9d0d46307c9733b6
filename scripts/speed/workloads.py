"""The float64 gradient checks, as opvet's cases and as calls of torch.autograd.gradcheck."""

import functools
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor


def uniform(shape: list[int], low: float = 0, high: float = 1) -> dict[str, Any]:
    return {"shape": shape, "uniform": [low, high]}


def tensor_like(recipe: dict[str, Any]) -> Tensor:
    """Values of the kind that opvet makes of the recipe."""
    values = torch.rand(recipe["shape"], dtype=torch.float64)
    if "integers" in recipe:
        return values.round()
    if "structure" in recipe:
        return values.tril() / len(values) + torch.eye(len(values))
    low, high = recipe["uniform"]
    return low + (high - low) * values


@dataclass(frozen=True, eq=False)
class Workload:
    op: str
    inputs: dict[str, dict[str, Any]]
    function: Callable[..., Any]
    attrs: dict[str, Any] = field(default_factory=dict)

    def case(self, method: str) -> dict[str, Any]:
        checks = {"grad": {"method": method}}
        return {
            "name": self.op,
            "op": self.op,
            "dtype": "float64",
            "inputs": self.inputs,
            "attrs": self.attrs,
            "checks": checks,
        }


@functools.cache
def gradcheck_seconds(workload: Workload, device: str, fast_mode: bool) -> float:
    torch.manual_seed(0)
    inputs = [
        tensor_like(recipe).to(device).requires_grad_(name != "label") for name, recipe in workload.inputs.items()
    ]
    torch.autograd.gradcheck(workload.function, inputs, fast_mode=True, raise_exception=False)  # starts its libraries
    start = time.perf_counter()
    torch.autograd.gradcheck(workload.function, inputs, fast_mode=fast_mode)
    return time.perf_counter() - start


def svd_without_signs(x: Tensor) -> tuple[Tensor, ...]:
    u, s, vh = torch.linalg.svd(x, full_matrices=False)
    return u**2, s, vh**2


WORKLOADS = [
    Workload("matmul", {"x": uniform([64, 64]), "y": uniform([64, 64])}, torch.matmul),
    Workload(
        "bce_loss",
        {"x": uniform([64, 64], 0.1, 0.8), "label": {"shape": [64, 64], "integers": [0, 1]}},
        lambda x, label: torch.nn.functional.binary_cross_entropy(x, label, reduction="none"),
        {"reduction": "none"},
    ),
    Workload(
        "cholesky_solve",
        {"x": uniform([64, 16]), "y": {"shape": [64, 64], "structure": "lower", "condition": 10}},
        lambda x, y: torch.cholesky_solve(x, y.tril()),  # without tril, PyTorch fails its own check
    ),
    Workload("svd", {"x": uniform([32, 24])}, svd_without_signs),
]
LARGE_SVD = Workload("svd", {"x": uniform([2, 200, 300])}, svd_without_signs)
