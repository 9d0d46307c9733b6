"""What PyTorch's tape shows of the backwards that users wrote."""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch

# A backward that the tape has missed is far off. One that it has followed may still cancel, or work in a narrower type
# inside, and a skip would then hide its second derivative, so the margin is wide.
MOST_SHARE_BETWEEN_SUMS = 1 / 32


def nodes_behind(starts: list[Any], since: Any = None) -> list[Any]:
    """These nodes and all that lead to them, back to the node `since`."""
    pending = list(starts)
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


def has_own_jvp(node: Any) -> bool:
    function = getattr(node, "_forward_cls", torch.autograd.Function)
    return function.jvp is not torch.autograd.Function.jvp


def refuse_once_differentiable(node: Any) -> None:
    backward = getattr(getattr(node, "_forward_cls", None), "backward", None)
    while backward is not None and hasattr(backward, "__wrapped__"):
        if backward.__code__.co_filename == torch.autograd.function.__file__:
            raise NotImplementedError(f"{backward.__qualname__} is marked once_differentiable")
        backward = backward.__wrapped__


class BackwardWatch:
    """Sees whether autograd followed one backward from its cotangents d to its gradients."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.cotangents: list[tuple[Any, torch.Tensor]] = []  # the place of each on the tape, and its values

    def before(self, cotangents: tuple[Any, ...]) -> None:
        tracked = [one for one in cotangents if one is not None and one.requires_grad]
        # The backward may overwrite them.
        self.cotangents = [(torch.autograd.graph.get_gradient_edge(one), one.detach().clone()) for one in tracked]

    def after(self, gradients: tuple[Any, ...], _: Any) -> None:
        for gradient in gradients:
            if self.cotangents and gradient is not None and gradient.any() and not self.was_followed(gradient):
                raise NotImplementedError(f"{self.name} runs outside autograd, so it has no derivative of its own")

    def was_followed(self, gradient: torch.Tensor) -> bool:
        """A gradient g is linear in d, so s·g = (s·∂g/∂d)·d for its signs s, unless the tape has missed a step."""
        if not gradient.requires_grad:
            return False
        edges = [edge for edge, _ in self.cotangents]
        for node in filter(is_own_backward, nodes_behind([gradient.grad_fn])):
            if any(edge.node in nodes_behind([node])[1:] for edge in edges):
                return True  # the user wrote this second derivative, and it is under test
        direction = gradient.detach().sign()
        slopes = torch.autograd.grad(gradient, edges, direction, retain_graph=True, allow_unused=True)
        terms = [slope.double() * values for slope, (_, values) in zip(slopes, self.cotangents) if slope is not None]
        if not terms:
            return True  # it follows the inputs alone, which gives a second derivative to judge
        total = gradient.detach().double().abs().sum()
        scale = total + sum(term.abs().sum() for term in terms)
        allowed = MOST_SHARE_BETWEEN_SUMS * scale + torch.finfo(gradient.dtype).tiny * gradient.numel()
        return not abs(total - sum(term.sum() for term in terms)) > allowed


@contextlib.contextmanager
def refusing_first_order(nodes: list[Any]) -> Iterator[None]:
    """Raises for a backward that cannot be differentiated again. Autograd would silently answer zero."""
    with contextlib.ExitStack() as hooks:
        for node in nodes:
            refuse_once_differentiable(node)
            watch = BackwardWatch(node.name())
            hooks.callback(node.register_prehook(watch.before).remove)
            hooks.callback(node.register_hook(watch.after).remove)
        yield


def has_free_phase(result: torch.Tensor, tracked: list[torch.Tensor]) -> bool:
    """PyTorch refuses a gradient that depends on the phase of a complex eigenvector or singular vector."""
    if not any(node.name().startswith(("LinalgSvd", "LinalgEig")) for node in nodes_behind([result.grad_fn])):
        return False
    try:
        torch.autograd.grad(result, tracked, 1j * result.detach(), retain_graph=True, allow_unused=True)
    except RuntimeError:
        return True
    return False
