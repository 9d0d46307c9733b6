"""Rules of the batch norms, which also update their running statistics."""

from typing import Any

import torch

from ...arrays import name_of_dtype
from ...building.values import Value
from ..rules import KNOWN, Call, named, rule
from ..torch_builder import HALF_TYPES
from .layers import scaled_by_channel

RUNNING_STATISTICS = ("running_mean", "running_var")
# These update their running statistics in place. Not every schema says so.
IN_PLACE = (
    *("native_batch_norm", "_native_batch_norm_legit", "_batch_norm_with_update"),
    *("cudnn_batch_norm", "miopen_batch_norm"),
)
# These give the updated statistics as their last results.
FUNCTIONAL = ("_native_batch_norm_legit_functional", "_batch_norm_with_update_functional")
FOR_INFERENCE = ("_native_batch_norm_legit_no_training", "_batch_norm_no_update")
# These call one of the others.
COMPOSITES = ("batch_norm", "instance_norm", "_batch_norm_impl_index")
ALL = (*IN_PLACE, *FUNCTIONAL, *FOR_INFERENCE, *COMPOSITES)


def is_training(op: Any, given: dict[str, Any]) -> bool:
    return given.get("training", op.overloadpacket.__name__ not in FOR_INFERENCE)


def statistics_updated_by(op: Any, arguments: Any, options: dict[str, Any]) -> list[torch.Tensor]:
    if op.namespace != "aten" or op.overloadpacket.__name__ not in IN_PLACE:
        return []
    given = named(op, arguments, options)
    return [given[name] for name in RUNNING_STATISTICS if given.get(name) is not None and is_training(op, given)]


def with_detached_statistics(function: Any, arguments: Any, options: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """Autograd refuses running statistics that have a gradient, and a trace asks for that of every float input."""
    if getattr(function, "__name__", "").partition(".")[0] not in ALL:
        return arguments, options
    # They follow the input in torch.nn.functional, and the weight and the bias in ATen.
    first = 1 if function in (torch.nn.functional.batch_norm, torch.nn.functional.instance_norm) else 3

    def detached(key: int | str, item: Any) -> Any:
        return item.detach() if key in (first, first + 1, *RUNNING_STATISTICS) and torch.is_tensor(item) else item

    return [detached(*pair) for pair in enumerate(arguments)], {key: detached(key, options[key]) for key in options}


def moving_average(running: Value, statistic: Value, momentum: float) -> Value:
    """In the type of the running statistic, to which PyTorch's kernel rounds even the momentum."""
    share = running.graph.as_value(momentum, running.dtype)
    rest = running.graph.as_value(1, running.dtype) - share
    return (share * statistic + rest * running).apply("prim.detach")


@rule(*IN_PLACE, *FUNCTIONAL, *FOR_INFERENCE)
def batch_norm(call: Call, x: Value, *arguments: Any, **options: Any) -> tuple[Any, ...]:
    given = named(call.op, (x, *arguments), options)
    weight, bias = given["weight"], given["bias"]
    running = [given.get(name) for name in RUNNING_STATISTICS]
    momentum = given["momentum" if "momentum" in given else "exponential_average_factor"]
    eps = given["eps" if "eps" in given else "epsilon"]
    training = is_training(call.op, given)
    dtype, x = x.dtype, x.widened()
    # PyTorch's kernel stores the batch's statistics in the type of its parameters, and goes on with what it has stored.
    may_round = training and dtype in HALF_TYPES and all(one.dtype == dtype for one in (weight, bias, *running) if one)

    def stored(statistic: Value) -> Value:
        return statistic.apply("prim.may_round", to=name_of_dtype(dtype)) if may_round else statistic

    if training:
        axes, channels = [0, *range(2, len(x.shape))], x.shape[1:2]
        mean = stored(x.reduce("mean", axes).reshape(channels))
        var = x.reduce("prim.var", axes, correction=0.0).reshape(channels)
        count = x.count // max(x.shape[1], 1)
        batch = (mean, stored(var) * count / (count - 1))
        running = [old and moving_average(old, new, momentum) for old, new in zip(running, batch)]
    else:
        running = [given[name].apply("prim.detach") for name in RUNNING_STATISTICS]
        mean, var = (one.to(x.dtype) for one in running if one)
    scale = stored(1 / (var + eps).apply("sqrt"))
    # Kernels fold the statistics into one factor and one offset for each channel.
    factor = scale * weight if weight else scale
    offset = -(factor * mean)
    out = scaled_by_channel(x, factor, offset + bias if bias else offset)
    # Without training, only some devices give them.
    saved = [
        one.apply("prim.detach") if real.numel() else KNOWN for one, real in zip((mean, scale), call.real_results[1:])
    ]
    updated = [one for one in running if one] if call.name in FUNCTIONAL or (training and call.name in IN_PLACE) else []
    others = call.real_results[1 + len(saved) : len(call.real_results) - len(updated)]
    workspaces = [None if real.numel() else KNOWN for real in others]
    return (out, *saved, *workspaces, *updated)
