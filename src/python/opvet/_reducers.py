"""How to pickle the kinds of kernel that cloudpickle cannot: Triton's, compiled ones, custom ops and extensions."""

import functools
import importlib.util
import inspect
import linecache
import os
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

Reduction = tuple[Any, ...] | None


def is_instance(value: Any, module: str, *classes: str) -> bool:
    """It imports nothing."""
    return any(isinstance(value, getattr(sys.modules.get(module), name, ())) for name in classes)


def load_file(name: str, file: str) -> ModuleType:
    if getattr(sys.modules.get(name), "__file__", None) != file:
        specification = importlib.util.spec_from_file_location(name, file)
        assert specification and specification.loader
        module = sys.modules[name] = importlib.util.module_from_spec(specification)
        specification.loader.exec_module(module)
    return sys.modules[name]


def extension_reduction(value: Any) -> Reduction:
    """One that was built as the program ran, as by load_inline, is on no import path."""
    module = sys.modules.get(value.__module__ or "") if isinstance(value, BuiltinFunctionType) else value
    if not isinstance(module, ModuleType):
        return None
    file = vars(module).get("__file__")
    if not isinstance(file, str) or not file.endswith(".so") or "." in module.__name__ or "/lib-dynload/" in file:
        return None
    if module is value:
        return load_file, (module.__name__, file)
    name = getattr(value, "__name__", "")
    is_member = getattr(module, name, None) is value
    return (getattr, (module, name)) if is_member else None


def special_module_reduction(value: Any) -> Reduction:
    """Of a subclass of modules, as torch.ops and torch.backends.cudnn are."""
    if not isinstance(value, ModuleType) or type(value) is ModuleType:
        return None
    if is_instance(value, "torch._ops", "_OpNamespace"):
        return find_registered_op, (value.name,)
    name = next((name for name, module in list(sys.modules.items()) if module is value), None)
    return (importlib.import_module, (name,)) if name else None


def make_triton_function(kind: type, function: FunctionType, options: dict[str, Any], lines: list[str]) -> Any:
    file = function.__code__.co_filename
    linecache.cache[file] = (0, None, lines, file)  # Triton reads the source, and a notebook's is in no file
    return kind(function, **options)


def triton_reduction(value: Any) -> Reduction:
    if is_instance(value, "triton.runtime.interpreter", "InterpretedFunction"):
        options = getattr(value, "kwargs", {})
    elif is_instance(value, "triton.runtime.jit", "JITFunction", "ConstexprFunction"):
        names = list(inspect.signature(type(value)).parameters)[1:]
        options = {name: vars(value).get(name, vars(value).get(f"_{name}")) for name in names}
    else:
        return None
    return make_triton_function, (type(value), value.fn, options, linecache.getlines(value.fn.__code__.co_filename))


def apply(decorator: Callable[[Any], Any], function: Any) -> Any:
    return decorator(function)


def compiled_reduction(value: Any) -> Reduction:
    if not isinstance(value, FunctionType) or vars(value).get("_torchdynamo_wrapper_id") != id(value):
        return None
    return apply, (inspect.getclosurevars(value).nonlocals["self"], vars(value)["_torchdynamo_orig_callable"])


def register_with_custom_op(op: Any, parts: dict[str, Any]) -> None:
    for device, kernel in parts["kernels"].items():
        op.register_kernel(device, kernel)
    if parts["fake"]:
        op.register_fake(parts["fake"])
    if parts["backward"]:
        op.register_autograd(parts["backward"], setup_context=parts["setup"])


def find_registered_op(name: str) -> Any:
    return functools.reduce(getattr, name.split("."), importlib.import_module("torch").ops)


def custom_op_reduction(value: Any) -> Reduction:
    if is_instance(value, "torch._ops", "OpOverload", "OpOverloadPacket"):
        return find_registered_op, (str(value),)
    if not is_instance(value, "torch._library.custom_ops", "CustomOpDef"):
        return None
    kernels = {
        device: inspect.getclosurevars(inspect.unwrap(wrapper)).nonlocals["fn"]
        for device, wrapper in value._backend_fns.items()
    }
    parts = {
        "kernels": kernels,
        "fake": value._abstract_fn,
        "backward": value._backward_fn,
        "setup": value._setup_context_fn,
    }
    # The parts come afterwards, since a backward may call its own op.
    definition = (value._namespace, value._name, value._schema, value._init_fn)
    return type(value), definition, parts, None, None, register_with_custom_op


def reduction_of(value: Any) -> Reduction:
    """As `__reduce__` gives it; None for what cloudpickle knows."""
    kinds = (special_module_reduction, extension_reduction, compiled_reduction, triton_reduction, custom_op_reduction)
    return next(filter(None, (reduce(value) for reduce in kinds)), None)


@dataclass
class Imports:
    """What may have registered an op that the function calls as torch.ops.NAME."""

    packages: list[str] = field(default_factory=list)
    files: dict[str, str] = field(default_factory=dict)  # by module name
    libraries: list[str] = field(default_factory=list)

    def load(self) -> None:
        for name in self.packages:
            importlib.import_module(name)
        for name, file in self.files.items():
            load_file(name, file)
        for library in self.libraries:
            importlib.import_module("torch").ops.load_library(library)


@functools.lru_cache(maxsize=1024)
def namespaces_in(file: str, change_time: float) -> set[str]:
    """Those that it may define ops in, through a torch.library.Library or torch.library.define."""
    return set(
        re.findall(r"""\b(?:Library|library\.define)\(\s*f?["'](\w+)""", Path(file).read_text("utf-8", "replace"))
    )


def registrations(function: Any, sources: dict[str, ModuleType]) -> tuple[Imports, list[Any]]:
    """What to import, and the user's own custom ops."""
    torch = sys.modules.get("torch")
    if torch is None:
        return Imports(), []
    imports = Imports(libraries=sorted(torch.ops.loaded_libraries))
    own_names = {module.__name__ for module in sources.values()} | {"__main__"}
    custom_ops = []
    for op in list(getattr(sys.modules.get("torch._library.custom_ops"), "OPDEFS", {}).values()):
        if op._init_fn.__module__ in own_names:
            custom_ops.append(op)
        elif not op._init_fn.__module__.startswith("torch."):
            imports.packages.append(op._init_fn.__module__)
    defined = {name.partition("::")[0] for name in getattr(torch.library, "_defs", ())}
    for file, module in sources.items():
        if (
            module.__name__ != "__main__"
            and os.path.exists(file)
            and defined & namespaces_in(file, os.path.getmtime(file))
        ):
            imports.files[module.__name__] = file
    # A package that the function's file imports may register ops of its own in C++.
    if "ops" in getattr(getattr(function, "__code__", None), "co_names", ()):
        modules = [value for value in function.__globals__.values() if isinstance(value, ModuleType)]
        imports.packages += [module.__name__ for module in modules if module.__name__ in sys.modules.keys() - own_names]
    return imports, custom_ops
