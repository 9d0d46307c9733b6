"""Keeps a variant from costing the caller its GPU through the reference.

On a GPU, a failed range check is a fatal assertion. On the host it is only an exception, so each op that has such a check
runs on host copies first. Going op by op also serves a reference that holds tensors on the device.
"""

import contextlib
import re
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

HAS_RANGE_CHECK = re.compile(
    "index|gather|scatter|^take|^put|embedding|nll_loss|cross_entropy|margin_loss|ctc_loss|one_hot|unpool"
    "|repeat_interleave|searchsorted|bincount|multinomial|bernoulli|poisson|_assert_async"
)


def host_copy(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.detach().to("cpu", copy=True)


class CheckingOnHost(TorchDispatchMode):
    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or the first op would import the compiler, which takes seconds

    def __torch_dispatch__(self, op: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        options = options or {}
        is_on_host = all(leaf.is_cpu for leaf in tree_leaves((arguments, options)) if torch.is_tensor(leaf))
        if op.namespace == "aten" and not is_on_host and HAS_RANGE_CHECK.search(op.overloadpacket.__name__):
            copies, keywords = tree_map_only(torch.Tensor, host_copy, (arguments, options))
            keywords.pop("generator", None)
            # The host may lack the op or its dtype.
            with contextlib.suppress(NotImplementedError), torch.random.fork_rng([]):
                op(*copies, **keywords)
        return op(*arguments, **options)
