"""One module per topic. Each lists its `ROWS`, and in `INPUTS` the shell commands that derive their files."""

import importlib
import pkgutil

_MODULES = [importlib.import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__)]

ALL_ROWS = [row for module in _MODULES for row in module.ROWS]
ALL_INPUTS = {name: recipe for module in _MODULES for name, recipe in getattr(module, "INPUTS", {}).items()}
