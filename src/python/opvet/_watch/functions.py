"""Follows the autograd Functions that have a reference, in their forward and their backward."""

import contextlib
import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any
from unittest import mock

import torch
from opvet_bridge.tracing.tracer import mapped

from .call import Call, copy_of, leaves_of

if TYPE_CHECKING:
    from .watcher import Watcher


def gradients_by(reference: Callable[..., Any], wanted: list[int], inputs: Any, cotangents: Any) -> list[torch.Tensor]:
    with torch.enable_grad():
        leaves = {place: inputs[place].detach().requires_grad_() for place in wanted}
        # The copies are no leaves, so the reference may overwrite them.
        results = reference(*(leaves[place].clone() if place in leaves else one for place, one in enumerate(inputs)))
        pairs = [pair for pair in zip(leaves_of(results), cotangents) if pair[1] is not None and pair[0].requires_grad]
        of, given = zip(*pairs)
        return list(torch.autograd.grad(of, list(leaves.values()), given, materialize_grads=True))


def as_autograd_takes(gradient: torch.Tensor | None, tensor: torch.Tensor) -> torch.Tensor:
    if gradient is None:
        return torch.zeros_like(tensor)
    with contextlib.suppress(RuntimeError):  # a wrong shape is for the judge to tell
        gradient = gradient.sum_to_size(tensor.shape)
    return gradient.to(tensor.dtype)


def follow_function(stack: contextlib.ExitStack, watcher: "Watcher", kind: Any, reference: Callable[..., Any]) -> None:
    """`apply` may have been bound to a name earlier, but it looks these methods up for each call."""
    forward, backward, setup = kind.forward, kind.backward, kind.setup_context
    has_setup = setup is not torch.autograd.Function.setup_context

    def keep_for_backward(context: Any, inputs: Any) -> None:
        if any(context.needs_input_grad) and not watcher.is_paused:
            with watcher.aside():
                context.opvet_inputs = mapped(tuple(inputs), copy_of)

    @functools.wraps(forward)
    def watched_forward(*args: Any) -> Any:
        if not has_setup:
            keep_for_backward(args[0], args[1:])
        call = Call(kind.__name__, reference, args if has_setup else args[1:], {})
        return watcher.run([call], lambda: forward(*args), may_write_any=True)

    def watched_setup(context: Any, inputs: Any, output: Any) -> Any:
        keep_for_backward(context, inputs)
        return setup(context, inputs, output)

    def watched_backward(context: Any, *cotangents: Any) -> Any:
        inputs = vars(context).pop("opvet_inputs", None)
        wanted = [place for place, needs in enumerate(context.needs_input_grad) if needs]
        call = Call(
            f"{kind.__name__}.backward", functools.partial(gradients_by, reference, wanted), (inputs, cotangents), {}
        )

        def judged_part(returned: Any) -> list[torch.Tensor]:
            gradients = dict(enumerate(leaves_of(returned)))
            return [as_autograd_takes(gradients.get(place), inputs[place]) for place in wanted]

        refusal = "its forward was not watched, or this is its second backward" if inputs is None else None
        return watcher.run(
            [call], lambda: backward(context, *cotangents), refusal, may_write_any=True, part=judged_part
        )

    methods = {"forward": watched_forward, "backward": watched_backward}
    for name, method in (methods | {"setup_context": watched_setup} if has_setup else methods).items():
        stack.enter_context(mock.patch.object(kind, name, staticmethod(torch.compiler.disable(method))))
