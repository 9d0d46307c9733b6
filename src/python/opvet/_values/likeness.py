"""Makes an input what the caller's own array is, beyond its entries and strides: its class, attributes and flags."""

import sys
from typing import Any

from .arrays import framework_of


def with_history(leaf: Any) -> Any:
    """The same memory, as a tensor that is no leaf, so that autograd lets a function overwrite it."""
    with sys.modules["torch"].inference_mode(False):  # which also turns the grad mode on
        tensor = leaf.clone()
    tensor.data = leaf.data
    return tensor


def like_tensor(tensor: Any, given: Any, may_change: bool, needs_gradient: bool) -> Any:
    from opvet_bridge.frameworks.torch_settings import inference_mode_of  # it imports PyTorch

    torch = sys.modules["torch"]
    if tensor.requires_grad and not needs_gradient:
        tensor = tensor.detach()
    if type(given) is not type(tensor):
        # Under the tracer's mode, PyTorch 2.5 cannot make a subclass.
        with inference_mode_of(tensor), torch.utils._python_dispatch._disable_current_modes():
            tensor = tensor.as_subclass(type(given))
    if needs_gradient and not tensor.requires_grad:
        with inference_mode_of(tensor):
            tensor.requires_grad_()
    if needs_gradient and tensor.is_leaf and (may_change or not given.is_leaf) and not tensor.is_inference():
        return like_tensor(with_history(tensor), given, may_change, needs_gradient)
    vars(tensor).update(vars(given))
    if given.is_leaf and tensor.is_leaf and given.grad is not None and tensor.shape == given.shape:
        tensor.grad = given.grad.to(tensor.dtype, copy=True)  # an optimiser's kernel reads it
    return tensor


def like(array: Any, given: Any, may_change: bool, needs_gradient: bool) -> Any:
    if framework_of(given) == "torch":
        return like_tensor(array, given, may_change, needs_gradient)
    if framework_of(given) == "numpy":
        array = array.view(type(given))
        array.flags.writeable = given.flags.writeable
    return array
