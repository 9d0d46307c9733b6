"""What PyTorch's tape shows of the backwards that users wrote."""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

import torch


def nodes_behind(values: list[torch.Tensor], since: Any = None) -> list[Any]:
    """The nodes that lead to the values, back to the node `since`."""
    pending: list[Any] = [value.grad_fn for value in values]
    found: dict[Any, None] = {}
    while pending:
        node = pending.pop()
        if node is not None and node not in found:
            found[node] = None
            if node is not since:
                pending.extend(following for following, _ in node.next_functions)
    return list(found)


def is_own_backward(node: Any) -> bool:
    """Whether it is that of an autograd Function, in Python or in C++."""
    return hasattr(node, "_forward_cls") or "CppNode" in node.name()


def refuse_once_differentiable(node: Any) -> None:
    backward = getattr(getattr(node, "_forward_cls", None), "backward", None)
    while backward is not None and hasattr(backward, "__wrapped__"):
        if backward.__code__.co_filename == torch.autograd.function.__file__:
            raise NotImplementedError(f"{backward.__qualname__} is marked once_differentiable")
        backward = backward.__wrapped__


def refuse_untracked(name: str, gradients: tuple[Any, ...], cotangents: tuple[Any, ...]) -> None:
    """Every gradient but zero depends on a cotangent. One that autograd has lost was computed outside it."""
    if any(cotangent is not None and cotangent.requires_grad and cotangent.any() for cotangent in cotangents):
        for gradient in gradients:
            if gradient is not None and not gradient.requires_grad and gradient.any():
                raise NotImplementedError(f"{name} runs outside autograd, so it has no derivative of its own")


@contextlib.contextmanager
def refusing_first_order(nodes: list[Any]) -> Iterator[None]:
    """Raises for a backward that cannot be differentiated again. Autograd would silently answer zero."""
    with contextlib.ExitStack() as hooks:
        for node in nodes:
            refuse_once_differentiable(node)
            hooks.callback(node.register_hook(functools.partial(refuse_untracked, node.name())).remove)
        yield
