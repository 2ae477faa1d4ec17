"""Compiles every module that imports cython, and ships the Kaldi-named launchers."""

import os
import re
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.command.build_py import build_py

JOBS = min(os.cpu_count() or 1, 8)
# Fused multiply-adds would round differently from Kaldi.
COMPILE_FLAGS = ["-std=c++17", "-O2", "-g0", "-ftree-vectorize", "-ffp-contract=off", "-fno-math-errno"]
# Hidden symbols need no lookup when a module is loaded.
COMPILE_FLAGS += ["-fvisibility=hidden"]
# Every module includes these, and parsing them only once saves a fifth of the build.
COMMON_HEADERS = ["Python.h", "cmath", "ios", "new", "stdexcept", "typeinfo", "vector"]
LINK_FLAGS = ["-Wl,--as-needed"] if sysconfig.get_platform().startswith("linux") else []
IS_X86 = sysconfig.get_platform().endswith("x86_64")
X86_ONLY_SOURCES = [Path("kaldilat/core/x86.py")]
# On x86-64 each is also built as NAME_avx2, which `kaldilat.core.builds` selects at run time.
AVX2_SOURCES = [Path("kaldilat/hmm/gmm_window.py"), Path("kaldilat/hmm/panel_product.py")] if IS_X86 else []
AVX2_SUFFIX = "_avx2"
DIRECTIVES = {
    "language_level": 3,
    "infer_types": True,
    "boundscheck": False,
    "wraparound": False,
    "initializedcheck": False,
    "cdivision": True,
    "binding": False,
    "auto_pickle": False,
    "emit_code_comments": False,
}


def is_compiled(source: Path) -> bool:
    return source.exists() and re.search(r"^import cython$", source.read_text("utf-8"), re.M) is not None


def list_extensions() -> list[Extension]:
    sources = [path for path in sorted(Path("kaldilat").rglob("*.py")) if is_compiled(path)]
    extensions = [make_extension(path) for path in sources if IS_X86 or path not in X86_ONLY_SOURCES]
    return extensions + [make_extension(path, AVX2_SUFFIX) for path in AVX2_SOURCES]


def list_command_names() -> list[str]:
    """Returns `kaldilat` and a name for each command module, as `kaldilat.cli.catalog` finds them."""
    modules = Path("kaldilat/cli/commands").glob("*/[a-z]*.py")
    return [
        "kaldilat",
        *sorted(path.stem.replace("_", "-") for path in modules if path.parent.name != "tools"),
    ]


def make_extension(source: Path, suffix: str = "") -> Extension:
    return Extension(
        ".".join(source.with_suffix("").parts) + suffix,
        [str(source)],
        language="c++",
        # Inflating each module's strings would cost start-up time.
        define_macros=[("CYTHON_COMPRESS_STRINGS", "0")],
        extra_link_args=LINK_FLAGS,
    )


def copy_avx2_source(module: Extension) -> None:
    """Gives `module` its own source file, since Cython and the compiler name their outputs after it."""
    source = Path(module.sources[0])
    copy = Path("build/avx2", *module.name.split(".")).with_suffix(".py")
    if not copy.exists() or copy.read_bytes() != source.read_bytes():
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(source.read_bytes())
    module.sources = [str(copy)]


class BuildKernels(build_ext):
    def run(self) -> None:
        if self.inplace:
            for name in list_command_names():
                if not Path("bin", name).exists():
                    Path("bin", name).symlink_to("kaldilat")
            # Python would import a leftover library in place of the source beside it.
            for library in Path("kaldilat").rglob("*.so"):
                module, _, suffix = library.name.partition(".")
                source = library.with_name(f"{module.removesuffix(AVX2_SUFFIX)}.py")
                if suffix == "abi3.so" or not is_compiled(source):
                    library.unlink()
        for module in self.extensions:
            if module.name.endswith(AVX2_SUFFIX):
                copy_avx2_source(module)
        translated = cythonize(
            self.extensions,
            build_dir="build/cython",
            nthreads=JOBS,
            compiler_directives=DIRECTIVES,
            cache="CYTHON_CACHE_DIR" in os.environ,
        )
        sources = {module.name: module.sources for module in translated}
        for module in self.extensions:
            module.sources = sources[module.name]
        self.parallel = JOBS
        super().run()

    def build_extensions(self) -> None:
        header = Path(self.build_temp, "common.cpp")
        precompiled = header.with_name("common.cpp.gch")
        if not precompiled.exists():
            header.parent.mkdir(parents=True, exist_ok=True)
            includes = "".join(f"#include <{name}>\n" for name in COMMON_HEADERS)
            header.write_text(f"#define PY_SSIZE_T_CLEAN\n{includes}", "utf-8")
            flags = {"extra_preargs": ["-x", "c++-header"], "extra_postargs": COMPILE_FLAGS}
            Path(*self.compiler.compile([str(header)], self.build_temp, **flags)).rename(precompiled)
        for module in self.extensions:
            module.extra_compile_args = [*COMPILE_FLAGS, "-include", str(header)]
            if module.name.endswith(AVX2_SUFFIX):
                # This enables no fused multiply-add, so both builds round alike.
                module.extra_compile_args.append("-mavx2")
        super().build_extensions()


class BuildWithLaunchers(build_py):
    def run(self) -> None:
        super().run()
        directory = Path(self.build_lib, "kaldilat", "bin")
        directory.mkdir(parents=True, exist_ok=True)
        # Installed launchers lie inside the package, one directory deeper than those of a checkout.
        launcher = Path("bin/kaldilat").read_text("utf-8").replace('+ "/..")', '+ "/../..")')
        for name in list_command_names():
            (directory / name).write_text(launcher, "utf-8")
            (directory / name).chmod(0o755)


if __name__ == "__main__":
    setup(
        ext_modules=list_extensions(),
        cmdclass={"build_ext": BuildKernels, "build_py": BuildWithLaunchers},
        entry_points={
            "console_scripts": [f"{name} = kaldilat.cli.main:main" for name in list_command_names()]
        },
    )
