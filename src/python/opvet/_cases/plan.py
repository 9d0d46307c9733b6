"""Which cases a check has: the caller's own call, what else must hold on those arguments, and the one that is varied."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._report import Error
from .._values.arrays import framework_of, is_wrapper
from .._values.kept import is_module
from .arguments import Arguments, names_in_catalogue, positional_names, unused_name
from .bounds import Bounds, Domain
from .call import MODULE, Call
from .case import Case
from .keys import keys_among
from .options import Options
from .outputs import Outputs, name_of, outputs_of
from .placeholder import PLACEHOLDER, placeholder_for
from .signatures import defaults_of

Signature = Mapping[str, list[str]]
SignatureOf = Callable[[str], Signature | None]  # None outside the catalogue


def op_name_of(kernel: Any, signature_of: SignatureOf) -> str:
    """A method such as `apply` goes by its class."""
    owner = getattr(kernel, "__self__", None)
    name = (
        owner.__name__
        if isinstance(owner, type)
        else getattr(kernel, "__name__", getattr(kernel, "_name", type(kernel).__name__))
    )
    name = re.sub(r"\W", "_", str(name), flags=re.ASCII).strip("_")
    if not name.isidentifier() or name in ("lambda", "graph", "partial") or name.isupper():
        return "kernel"
    return f"{name}_kernel" if signature_of(name) else name


def attribute_json(value: Any) -> Any:
    if isinstance(value, (tuple, list)):
        return [attribute_json(item) for item in value]
    if isinstance(value, np.generic):
        return value.item()
    return value if isinstance(value, (type(None), int, float, str)) else getattr(value, "__name__", str(value))


def require_callables(kernel: Any, reference: Any, args: Any, are_modules: bool) -> None:
    if not isinstance(args, (tuple, list)):
        hint = "; write (x,) for one tensor" * bool(framework_of(args))
        raise Error(f"args is a {type(args).__name__}, not a tuple of arguments{hint}")
    for role, module in (("candidate", kernel), ("reference", reference)) if are_modules else ():
        if not is_module(module):
            raise Error(f"the {role} is a {type(module).__name__}, not a torch.nn.Module")
    if not callable(kernel) or not (callable(reference) or isinstance(reference, str)):
        role, value = ("reference", reference) if callable(kernel) else ("kernel", kernel)
        raise Error(
            f"the {role} is a {type(value).__name__}, which cannot be called; pass the function, not its result"
        )


def require_readable(call: Call, constants: Mapping[str, Any]) -> None:
    """A subclass that opvet cannot read goes to both functions as it is, and so has no gradient to judge."""
    unreadable = {name: leaf for name, leaf in constants.items() if is_wrapper(leaf)}
    for name, tensor in unreadable.items():
        if tensor.requires_grad or not call.inputs:
            raise Error(
                f"{name} is a {type(tensor).__name__}, whose entries and gradient opvet cannot read; "
                "pass the plain tensors that it is made of, and build it inside both functions"
            )


def declared_changes(call: Call, results: Sequence[str], mutates: Sequence[int | str]) -> list[str]:
    """The inputs that `mutates` names. A result's name, with or without "d_", stands for its cotangent."""

    def is_named(name: str, by: int | str) -> bool:
        return name == by or name.startswith(f"{by}.")

    changing = []
    for position in mutates:
        if parameters := [name for name in (call.parameters or {}).values() if is_named(name, position)]:
            changing += parameters
        elif position in call.arguments.given or not any(
            is_named(f"{d}{name}", position) for name in results for d in ("", "d_")
        ):
            if not (arrays := call.arguments.arrays_in(position, "mutates")):
                raise Error(f"mutates: the argument {position!r} holds no tensor")
            changing += [call.aliases.get(name, name) for name in arrays]
    return changing


def catalogue_case(op: str, signature: Signature, args: Any, kwargs: Any, options: Options) -> Case:
    arguments = Arguments(names_in_catalogue(op, signature, args), args, kwargs)
    call = Call.of(arguments, keeps_aliases=False)
    require_readable(call, arguments.constants)
    if not call.inputs:
        raise Error("no argument is a PyTorch tensor, a JAX array or a NumPy array")
    call.order = list(signature["inputs"])
    attrs = {name: attribute_json(value) for name, value in arguments.given.items() if name not in call.order}
    changing = declared_changes(call, signature["outputs"], options.mutates)
    return Case(op, op, call, attrs, None, changing, bool(options.mutates))


def without_unshared_buffers(outputs: Outputs, candidate: Any, reference: Any) -> Outputs:
    """A buffer that the reference does not save is its own cache, unless the candidate has one like it."""
    from .._values.modules import plain_name, tensors_of, type_text  # it imports PyTorch

    mine, theirs = tensors_of(candidate), tensors_of(reference)
    names = [place[1] for place in outputs.updated if place[0] == MODULE]
    unshared = [name for name in names if name not in mine or type_text(mine[name]) != type_text(theirs[name])]
    for name in sorted(set(unshared) & set(map(plain_name, reference.state_dict()))) if unshared else ():
        raise Error(f"the reference updates {name}, {type_text(theirs[name])}, and the candidate has no such buffer")
    return outputs.without([(MODULE, name) for name in unshared])


def own_case(op: str, call: Call, kernel: Any, reference: Any, options: Options) -> Case:
    outputs = outputs_of(call, reference)
    if call.parameters is not None:
        outputs = without_unshared_buffers(outputs, kernel, reference)
    changing = declared_changes(call, outputs.names(call.inputs), options.mutates)
    changing += [name for name in map(name_of, outputs.updated) if name in call.inputs]
    return Case(op, op, call, dict(call.arguments.scalars), outputs, changing, bool(options.mutates))


def given_and_varied(
    kernel: Any, reference: Any, args: Any, kwargs: Any, options: Options, op: str, module: Any
) -> tuple[Case, Case]:
    """Arguments that are one tensor vary apart, unless a function writes to it."""
    names = positional_names(getattr(reference, "forward", reference), len(args))
    arguments = Arguments(names, args, kwargs, keys_among(reference, args, kwargs))
    call = replace(Call.of(arguments, True, module), defaults=defaults_of(reference))
    require_readable(call, {**arguments.constants, **(dict(module.named_parameters()) if module else {})})
    if not call.inputs:
        call.inputs[unused_name(PLACEHOLDER, arguments.given)] = placeholder_for(call, reference)
    given = own_case(op, call, kernel, reference, options)
    if not call.aliases or set(call.aliases.values()) & set(given.changing):
        return given, given
    return given, own_case(
        op, replace(Call.of(arguments, False, module), defaults=call.defaults), kernel, reference, options
    )


def planned_cases(
    kernel: Any, reference: Any, args: Any, kwargs: Any, options: Options, are_modules: bool, signature_of: SignatureOf
) -> list[Case]:
    """Those that are judged as they are, and then the one that is varied."""
    require_callables(kernel, reference, args, are_modules)
    if are_modules:
        from .._values import modules  # it imports PyTorch

        modules.require_same_parameters(kernel, reference)
    if not isinstance(reference, str):
        op = op_name_of(kernel, signature_of)
        given, varied = given_and_varied(
            kernel, reference, args, kwargs, options, op, reference if are_modules else None
        )
    elif signature := signature_of(reference):
        given = varied = catalogue_case(reference, signature, args, kwargs, options)
    else:
        raise Error(
            f"the catalogue has no op {reference!r}; `opvet ops` lists them, and any function may be the reference"
        )
    given, bounds = replace(given, bounds=Bounds.of(given.call, options)), Bounds.of(varied.call, options)
    cases, varied = [given], replace(varied, name=f"{given.op} varied", variants=options.cases, bounds=bounds)
    if slots := [slot for slot in (given.call.parameters or {}).values() if slot not in bounds.fixed]:
        generator = np.random.default_rng(options.seed)
        drawn, varied.recipes = {}, {}
        for slot in slots:
            tensor = given.call.inputs[slot]
            span = bounds.domains.get(slot, Domain()).clamped(modules.typical_range(tensor))
            drawn[slot] = modules.drawn_like(tensor, span, generator)
            varied.recipes[slot] = modules.recipe_of(slot, tensor, span)
        cases.append(replace(given, name=f"{given.op} with drawn parameters", values=drawn))
    has_training_path = any(getattr(array, "requires_grad", False) for array in given.call.inputs.values())
    if options.cases > 0 and has_training_path and given.is_differentiable:
        cases.append(replace(cases[-1], name=f"{given.op} without gradients", has_gradients=False))
    return [*cases, varied]
