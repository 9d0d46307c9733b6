"""Pickles a callable for a worker.

The user's own code goes by value, so that the worker runs it as it is now: patched, reloaded or typed into a notebook.
Installed packages go by name.
"""

import functools
import io
import os
import pickle
import site
import sys
import sysconfig
from types import ModuleType
from typing import Any

from ._reducers import reduction_of, registrations
from ._report import Error

# Even where they run from a checkout.
LIBRARIES = ("opvet", "torch", "triton", "jax", "jaxlib", "numpy", "pytest", "_pytest")


@functools.cache
def installed_folders() -> tuple[str, ...]:
    folders = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    return tuple(os.path.join(folder, "") for folder in folders)


@functools.cache
def is_own_file(name: str, file: str) -> bool:
    is_installed = file.startswith(installed_folders()) or "-packages/" in file or name.partition(".")[0] in LIBRARIES
    return not is_installed and os.path.isfile(file)


def own_modules() -> dict[str, ModuleType]:
    """By file."""
    found = {}
    for name, module in list(sys.modules.items()):
        # Through __dict__, since some lazy modules import on any other access.
        file = getattr(module, "__dict__", {}).get("__file__")
        if isinstance(file, str) and is_own_file(name, file) and module.__dict__.get("__name__") == name:
            found[file] = module
    return found


def change_times(files: Any) -> dict[str, int]:
    return {file: os.stat(file).st_mtime_ns for file in files if os.path.exists(file)}


def dumps(value: Any, by_value: list[ModuleType]) -> bytes:
    import cloudpickle  # not at the top, since `opvet kernelbench` imports the package and needs none

    class Pickler(cloudpickle.Pickler):
        def reducer_override(self, value: Any) -> Any:
            return reduction_of(value) or super().reducer_override(value)

    added = [module for module in by_value if module.__name__ not in cloudpickle.list_registry_pickle_by_value()]
    for module in added:
        cloudpickle.register_pickle_by_value(module)
    try:
        stream = io.BytesIO()
        Pickler(stream).dump(value)
        return stream.getvalue()
    finally:
        for module in added:
            cloudpickle.unregister_pickle_by_value(module)


def is_test(module: ModuleType) -> bool:
    stem = module.__name__.rpartition(".")[2]
    return stem.startswith("test_") or stem.endswith("_test") or stem == "conftest"


def title_of(function: Any) -> str:
    return getattr(function, "__qualname__", type(function).__qualname__)


def pickled(role: str, function: Any, companions: Any, modules: dict[str, ModuleType]) -> bytes:
    """Two pickles in a row: what the worker must import first, and then (custom ops, function, companions)."""
    sources = {file: module for file, module in modules.items() if file.endswith(".py")}
    imports, custom_ops = registrations(function, sources)
    payload = (custom_ops, function, companions)
    try:
        return pickle.dumps(imports) + dumps(payload, list(sources.values()))
    except Exception:  # noqa: BLE001, S110
        pass  # one of the user's modules holds a lock, a file or the like, so the worker imports them
    try:
        return pickle.dumps(imports) + dumps(payload, list(filter(is_test, sources.values())))
    except Exception as error:  # noqa: BLE001
        raise Error(f"the {role} {title_of(function)} cannot be sent to a worker: {error}") from None
