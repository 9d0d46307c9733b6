"""The rules of ATen's ops, by family. Importing this package imports each module of it, which fills the table."""

import importlib
import pkgutil

for module in pkgutil.iter_modules(__path__):
    importlib.import_module(f".{module.name}", __name__)
