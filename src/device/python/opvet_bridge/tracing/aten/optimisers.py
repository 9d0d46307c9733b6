"""Rules of the fused optimisers, in the forms that give new tensors. Each works in float32 for a half type."""

from collections.abc import Callable
from typing import Any

from ...building.formulas import larger
from ...building.values import Value
from ..rules import Call, named, rule

Options = dict[str, Any]
# From a parameter, its gradient, the number of the step and its states, to the new parameter and its new states.
Update = Callable[..., list[Value]]


def stepped(given: Options, states: list[str], update: Update) -> tuple[Value, ...]:
    """The new parameters, the unscaled gradients, and then each list of states."""
    lists = [given["self"], given["grads"], *(given[name] for name in states if given[name])]
    steps = given.get("state_steps") or [None] * len(given["self"])
    results = []
    for step, *old in zip(steps, *lists):
        parameter, gradient, *kept = (one.widened() for one in old)
        gradient = gradient / given["grad_scale"].reshape([]) if given["grad_scale"] else gradient
        step = step and step.to(parameter.dtype).reshape([])
        parameter, *kept = update(parameter, -gradient if given["maximize"] else gradient, step, *kept)
        new = [parameter, gradient, *kept]
        if given["found_inf"]:
            is_skipped = given["found_inf"].reshape([]).compare("equal", 1)
            new = [is_skipped.where(before.widened(), after) for before, after in zip(old, new)]
        results.append(new)
    return tuple(value for values in zip(*results) for value in values)


def rate_of(given: Options, parameter: Value) -> Value:
    return parameter.graph.as_value(given["lr"], parameter.dtype).reshape([])


def with_decay(given: Options, gradient: Value, parameter: Value) -> Value:
    return gradient + parameter * given["weight_decay"] if given["weight_decay"] else gradient


@rule("_fused_adam", "_fused_adamw")
def adam(call: Call, *arguments: Any, **options: Any) -> tuple[Value, ...]:
    given = named(call.op, arguments, options)
    first, second = given["beta1"], given["beta2"]

    def update(parameter: Value, gradient: Value, step: Value, mean: Value, square: Value, *peak: Value) -> list[Value]:
        rate = rate_of(given, parameter)
        if call.name == "_fused_adam":
            gradient = with_decay(given, gradient, parameter)
        elif given["weight_decay"]:
            parameter = parameter * (-(rate * given["weight_decay"]) + 1)
        mean = mean + (gradient - mean) * (1 - first)
        square = square * second + gradient * gradient * (1 - second)
        peaks = [larger(one, square) if given["amsgrad"] else one for one in peak]
        of_mean, of_square = (
            -call.graph.as_value(beta, step.dtype).apply("prim.pow", step) + 1 for beta in (first, second)
        )
        size = (peaks[0] if given["amsgrad"] else square).apply("sqrt") / of_square.apply("sqrt") + given["eps"]
        return [parameter - rate / of_mean * mean / size, mean, square, *peaks]

    return stepped(given, ["exp_avgs", "exp_avg_sqs", "max_exp_avg_sqs"], update)


@rule("_fused_sgd")
def sgd(call: Call, *arguments: Any, **options: Any) -> tuple[Value, ...]:
    given = named(call.op, arguments, options)
    momentum = given["momentum"]

    def update(parameter: Value, gradient: Value, _: None, *velocity: Value) -> list[Value]:
        gradient = with_decay(given, gradient, parameter)
        if momentum:
            new = gradient if given["is_first_step"] else velocity[0] * momentum + gradient * (1 - given["dampening"])
            gradient, velocity = gradient + new * momentum if given["nesterov"] else new, (new,)
        return [parameter - rate_of(given, parameter) * gradient, *velocity]

    return stepped(given, ["momentum_buffer_list"], update)


@rule("_fused_adagrad")
def adagrad(call: Call, *arguments: Any, **options: Any) -> tuple[Value, ...]:
    given = named(call.op, arguments, options)

    def update(parameter: Value, gradient: Value, step: Value, total: Value) -> list[Value]:
        gradient = with_decay(given, gradient, parameter)
        rate = rate_of(given, parameter) / ((step - 1) * given["lr_decay"] + 1)
        total = total + gradient * gradient
        return [parameter - rate * gradient / (total.apply("sqrt") + given["eps"]), total]

    # One overload also gives the numbers of the steps back.
    return (*stepped(given, ["state_sums"], update), *given["state_steps"])[: len(call.real_results)]
