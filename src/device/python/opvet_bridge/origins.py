"""Where the code of a kernel file comes from."""

import ast
import sys
from pathlib import Path
from types import ModuleType


def imported_names(module: ModuleType) -> dict[str, str]:
    """The names that `from ... import` put there, each with its module. A helper may so become a kernel unmeant."""
    origins = {}
    for statement in ast.walk(ast.parse(Path(str(module.__file__)).read_bytes())):
        if not isinstance(statement, ast.ImportFrom) or statement.module not in sys.modules:
            continue
        source = vars(sys.modules[statement.module])
        for alias in statement.names:
            names = {name: name for name in source} if alias.name == "*" else {alias.asname or alias.name: alias.name}
            for own, theirs in names.items():
                if own in vars(module) and vars(module)[own] is source.get(theirs):
                    origins[own] = statement.module
    return origins


def modules_beside(module: ModuleType) -> list[str]:
    """The files of the loaded modules in and below its folder, without installed packages."""
    own = Path(str(module.__file__))
    # Through __dict__, since some lazy modules import on any other access.
    names = {getattr(loaded, "__dict__", {}).get("__file__") for loaded in list(sys.modules.values())}
    installed = (f"{sys.prefix}/lib", f"{sys.base_prefix}/lib", str(Path(__file__).parents[1]))
    return sorted(
        {str(own)}
        | {
            name
            for name in names
            if isinstance(name, str)
            and name.startswith(f"{own.parent}/")
            and not name.startswith(installed)
            and "-packages/" not in name
        }
    )
