"""Lists the Triton kernels that are launched outside any op or watched Function. They have no formula."""

import contextlib
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from .._serving.patches import replace_attribute
from .call import Call

if TYPE_CHECKING:
    from .watcher import Watcher

REFUSAL = "it has no formula; launch it in a custom op or an autograd Function, and give that one in `references`"


def name_of_kernel(kernel: Any) -> str:
    """An autotuner holds a JITFunction, and that the plain function."""
    return name_of_kernel(kernel.fn) if hasattr(kernel, "fn") else kernel.__name__


def follow_launches(stack: contextlib.ExitStack, watcher: "Watcher") -> None:
    if not (jit := sys.modules.get("triton.runtime.jit")):
        return
    launcher_for = jit.KernelInterface.__getitem__

    def watched_launcher_for(kernel: Any, grid: Any) -> Callable[..., Any]:
        launch = launcher_for(kernel, grid)

        def watched(*args: Any, **kwargs: Any) -> Any:
            def unwatched() -> Any:
                with watcher.paused():
                    return launch(*args, **kwargs)

            if watcher.is_in_call:
                return unwatched()
            return watcher.run([Call(f"triton.{name_of_kernel(kernel)}", launch, args, kwargs)], unwatched, REFUSAL)

        return watched

    replace_attribute(stack, jit.KernelInterface, "__getitem__", watched_launcher_for)
