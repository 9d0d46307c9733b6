"""A user's kernel file, or a framework's adapter: its functions and what it declares of them."""

import importlib
import importlib.util
import inspect
import json
import sys
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from types import ModuleType
from typing import Any

from .failure import Failure, Fault, explain, frames_text, summary
from .frameworks import NAMES, load_framework
from .frameworks.base import Framework
from .graph import Node
from .origins import imported_names, modules_beside

LIBRARIES = {"ml_dtypes", *(name.partition(":")[0] for name in NAMES)}


def refusal(message: str) -> Failure:
    return Failure(Fault.EXCEPTION, message)


def import_file(path: Path) -> ModuleType:
    if not path.is_file():
        raise refusal("there is no such file")
    path = path.resolve()
    # The folder comes first, as a script's does, unless a file such as torch.py would then hide what kernels import.
    is_taken = path.stem in LIBRARIES or path.stem in sys.stdlib_module_names or path.stem in sys.modules
    hides = is_taken or any(path.with_name(f"{library}.py").exists() for library in LIBRARIES)
    sys.path.insert(len(sys.path) if hides else 0, str(path.parent))
    sys.argv[:] = [str(path)]

    name = path.stem if path.stem.isidentifier() and not is_taken else "opvet_kernels"
    specification = importlib.util.spec_from_file_location(name, path)
    if specification is None or specification.loader is None:
        raise refusal("it is not a Python file")
    module = sys.modules[name] = importlib.util.module_from_spec(specification)
    try:
        specification.loader.exec_module(module)
    except BaseException as error:  # noqa: BLE001
        hint = f"\nThe interpreter is {sys.executable}; OPVET_PYTHON names another." * isinstance(error, ImportError)
        raise refusal(explain("importing it", error) + hint) from None
    return module


def import_package() -> ModuleType:
    """The one of this installation, whatever the path holds."""
    sys.path.insert(0, str(Path(__file__).parents[1]))
    try:
        return importlib.import_module("opvet")
    finally:
        del sys.path[0]


def start_framework(name: Any) -> Framework:
    if name not in NAMES:
        raise refusal(f"FRAMEWORK is {name!r}, not one of {', '.join(map(repr, NAMES))}")
    try:
        return load_framework(name)
    except ImportError as error:
        raise refusal(f"{summary(error)} (in {sys.executable}; OPVET_PYTHON names another interpreter)") from None


def import_onnx_device() -> ModuleType:
    try:
        return importlib.import_module(".onnx_graph.device", __package__)
    except ImportError as error:
        raise refusal(
            f"an ONNX model needs the package onnx, and {sys.executable} cannot import it ({error}); "
            "install it, or name another Python in OPVET_PYTHON"
        ) from None


def as_names(items: Any) -> list[str]:
    """A list of names, of dtypes or types, or a single one."""
    items = items if isinstance(items, Iterable) and not isinstance(items, str) else [items]
    return [str(getattr(item, "__name__", item)) for item in items]


def framework_hint(module: ModuleType) -> str:
    """What follows an exception in a file that imports a framework and leaves FRAMEWORK out."""
    imported = [name for name in NAMES[1:] if name in sys.modules]
    if hasattr(module, "FRAMEWORK") or not imported:
        return ""
    return f'\nIts inputs are NumPy arrays. For tensors, add FRAMEWORK = "{imported[0]}" to the file.'


def contract_of(module: ModuleType) -> str:
    """As JSON, which opvet reads."""
    if not hasattr(module, "CONTRACT"):
        return ""
    try:
        return json.dumps(module.CONTRACT, allow_nan=False)
    except (TypeError, ValueError) as error:
        raise refusal(f"CONTRACT must hold only dicts, lists, strings and finite numbers: {error}") from None


def contract_of_adapter(framework: Framework) -> str:
    reduced = framework.reduced_precision()
    return json.dumps(reduced) if reduced else ""


class KernelFile:
    def __init__(self, module: ModuleType, framework: Framework, is_made: bool = False) -> None:
        """A module that the Python package has made has no source of its own."""
        self.framework = framework
        self.functions: dict[str, Callable[..., Any]] = {
            name: value
            for name, value in vars(module).items()
            if callable(value) and not name.startswith("_") and not inspect.isclass(value)
        }
        self.is_adapter = module.__name__.startswith(f"{__package__}.")
        self.hint = "" if self.is_adapter or is_made else framework_hint(module)
        self.imported_from = {} if self.is_adapter or is_made else imported_names(module)
        self.own_modules = [str(module.__file__)] if is_made else [] if self.is_adapter else modules_beside(module)
        self.dtypes = getattr(module, "DTYPES", None)
        self.path = str(module.__file__)
        self.contract = contract_of_adapter(framework) if self.is_adapter else contract_of(module)
        mutates = getattr(module, "MUTATES", {})
        if not isinstance(mutates, dict):
            raise refusal(f'MUTATES is {mutates!r}, not a dict such as {{"relu": ["x"]}}')
        self.mutates = {kernel: as_names(names) for kernel, names in mutates.items()}

    @classmethod
    def of_user(cls, path: str) -> "KernelFile":
        if path.endswith(".onnx"):
            return import_onnx_device().ModelFile.of_path(path)
        module = import_file(Path(path))
        return cls(module, start_framework(getattr(module, "FRAMEWORK", "numpy")))

    @classmethod
    def of_loader(cls, target: str, settings: dict[str, Any]) -> "KernelFile":
        package = import_package()
        try:
            module = importlib.import_module(f"opvet.{settings['module']}").load(target, settings)
        except package.Error as error:
            cause = frames_text(error.__cause__) if error.__cause__ else ""
            raise Failure(Fault.MALFORMED, f"{error}{cause}") from None
        except ImportError as error:
            raise refusal(f"{summary(error)} (in {sys.executable}; OPVET_PYTHON names another interpreter)") from None
        return module if isinstance(module, cls) else cls(module, start_framework(module.FRAMEWORK), is_made=True)

    @classmethod
    def of_framework(cls, name: str) -> "KernelFile":
        framework = start_framework(name)
        warnings.simplefilter("ignore")  # they are meant for the adapter's author
        return cls(importlib.import_module(f".adapters.{name.partition(':')[0]}_ops", __package__), framework)

    def function_for(self, node: Node) -> Callable[..., Any]:
        return self.functions[node.kernel]

    def dtypes_of(self, kernel: str) -> list[str] | None:
        """None for all."""
        declared = self.dtypes
        if isinstance(declared, dict):
            declared = declared.get(kernel, declared.get(kernel.removesuffix("_grad")))
        return None if declared is None else as_names(declared)

    def mutated_inputs(self, kernel: str, names: list[str]) -> set[int]:
        """The places of those that MUTATES names, by opvet's name for them or by the function's own."""
        declared = self.mutates.get(kernel)
        if not declared:
            return set()
        code = getattr(inspect.unwrap(self.functions.get(kernel, print)), "__code__", None)
        parameters = code.co_varnames[: code.co_argcount] if code else ()
        return {place for known in (names, parameters) for place, name in enumerate(known) if name in declared}
