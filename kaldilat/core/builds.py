"""Selects between the builds of a kernel that setup.py also compiles for AVX2."""

import _imp
import posix
import sys

from kaldilat.core.stdlib import Any
lazy from kaldilat.core.x86 import has_avx2

_INSTALL_DIRECTORY = __file__.rsplit("/", 3)[0]
_modules: dict[str, Any] = {}


def import_fastest_build(name: str) -> Any:
    """Returns the module `name_avx2` if it is built and can run, and otherwise the module `name`."""
    if name not in _modules:
        avx2_name = f"{name}_avx2"
        library = f"{_INSTALL_DIRECTORY}/{avx2_name.replace('.', '/')}{_imp.extension_suffixes()[0]}"
        # Where the library does not exist, neither does the compiled `has_avx2`.
        build_name = avx2_name if posix.access(library, posix.F_OK) and has_avx2() else name
        __import__(build_name)
        _modules[name] = sys.modules[build_name]
    return _modules[name]
