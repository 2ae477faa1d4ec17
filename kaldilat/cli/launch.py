"""Starts a command from the launcher in bin/, whose interpreter has not imported `site`.

Finding modules takes most of a short command's time, so two finders shorten the search.
"""

import _imp
import gc
import marshal
import posix
import sys
from _frozen_importlib import ModuleSpec
from _frozen_importlib_external import MAGIC_NUMBER, ExtensionFileLoader, SourceFileLoader
lazy import site
lazy from collections.abc import Sequence
lazy from types import ModuleType

lazy from kaldilat.cli.main import main

_EXTENSION_SUFFIX = _imp.extension_suffixes()[0]
_CACHE_SUFFIX = f".{sys.implementation.cache_tag}.pyc"
_MAX_BYTECODE_SIZE = 1 << 16


def launch_command() -> None:
    gc.disable()
    # A command calls few of the functions that its compiled modules and the C++ library link to.
    sys.setdlopenflags(posix.RTLD_LAZY)
    root = sys.path.pop(0)
    sys.meta_path.insert(0, PackageFinder(root))
    sys.meta_path.append(SitePackagesFinder(install_directory=root))
    main()


class PackageFinder:
    """Finds kaldilat's modules by their path, where Python lists directories and tries each suffix."""

    def __init__(self, root: str) -> None:
        self._root = root

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if not name.startswith("kaldilat."):
            return None
        stem = f"{self._root}/{name.replace('.', '/')}"
        if posix.access(file := stem + _EXTENSION_SUFFIX, posix.F_OK):
            return ModuleSpec(name, ExtensionFileLoader(name, file), origin=file)
        is_package = not posix.access(file := f"{stem}.py", posix.F_OK)
        if is_package and not posix.access(file := f"{stem}/__init__.py", posix.F_OK):
            return None
        spec = ModuleSpec(name, CachedSourceLoader(name, file), origin=file)
        spec.submodule_search_locations = [stem] if is_package else None
        return spec


class CachedSourceLoader(SourceFileLoader):
    """Executes up-to-date bytecode directly, which saves 5% of start-up. Python's loader does the rest."""

    def exec_module(self, module: ModuleType) -> None:
        module.__file__ = self.path
        directory, _, name = self.path.rpartition("/")
        source = posix.stat(self.path)
        stamp = (int(source.st_mtime) & 0xFFFFFFFF) << 32 | source.st_size << 64
        try:
            descriptor = posix.open(f"{directory}/__pycache__/{name[:-3]}{_CACHE_SUFFIX}", posix.O_RDONLY)
            cached = posix.read(descriptor, _MAX_BYTECODE_SIZE)
            posix.close(descriptor)
        except OSError:
            cached = b""
        if cached[:16] == MAGIC_NUMBER + stamp.to_bytes(12, "little") and len(cached) < _MAX_BYTECODE_SIZE:
            exec(marshal.loads(cached[16:]), vars(module))
        else:
            super().exec_module(module)


class SitePackagesFinder:
    """The last finder on `sys.meta_path`. It runs `site` when a module is first not found otherwise."""

    def __init__(self, install_directory: str) -> None:
        self._install_directory = install_directory

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if path is not None:
            return None
        sys.meta_path.remove(self)
        site.main()
        # `pip install --target` leaves the dependencies only here.
        sys.path.append(self._install_directory)
        specs = (finder.find_spec(name, None) for finder in sys.meta_path)
        return next(filter(None, specs), None)
