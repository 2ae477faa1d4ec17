"""Fills build/stubs, where mypy looks for `cython`: this directory's stubs, and one per .pxd file."""

import re
import shutil
from collections.abc import Iterator
from pathlib import Path

STUBS_DIR = Path(__file__).parent
ROOT = STUBS_DIR.parents[1]
TARGET = ROOT / "build/stubs"

PREAMBLE = "from dataclasses import dataclass\nfrom typing import Any\nfrom cython import pointer\n"
PYTHON_TYPES = {
    "float": "float",
    "double": "float",
    "void": "None",
    "object": "object",
    "memoryview": "memoryview",
    "bytes": "bytes",
    "bytearray": "bytearray",
    "str": "str",
}


def translate_type(c_type: str) -> str:
    name = c_type.replace("const ", "").strip()
    if name.endswith("*"):
        return "pointer[Any]" if name == "void*" else f"pointer[{translate_type(name[:-1])}]"
    if vector := re.fullmatch(r"vector\[(.*)\]", name):
        return f"vector[{translate_type(vector[1])}]"
    return name if name[0].isupper() and name != "Py_ssize_t" else PYTHON_TYPES.get(name, "int")


def translate_variable(declaration: str) -> str:
    """Turns `int* ids` into `ids: pointer[int]`."""
    c_type, name = declaration.strip().rsplit(" ", 1)
    return f"{name}: {translate_type(c_type)}"


def translate_function(declaration: str) -> str:
    head, _, rest = re.sub(r' "\w+"', "", declaration).partition("(")
    c_type, name = head.rsplit(" ", 1)
    parameters = [
        translate_variable(parameter) for parameter in rest.partition(")")[0].split(",") if parameter.strip()
    ]
    return f"def {name}({', '.join(parameters)}) -> {translate_type(c_type)}: ..."


def translate_external(declaration: str) -> str:
    if "(" in declaration:
        return translate_function(declaration)
    return translate_variable(declaration.partition(" '")[0])


def translate_pxd(declarations: str) -> Iterator[str]:
    """Yields the stub's lines for a .pxd file that holds types and inline or external functions."""
    text = re.sub(r"#.*", "", declarations)
    text = re.sub(r"\([^()]*\)", lambda arguments: " ".join(arguments[0].split()), text)
    for head, body in re.findall(r"^(\S.*)\n((?:[ \t].*\n|\n)*)", text + "\n", re.M):
        lines = [line.strip() for line in body.splitlines() if line.strip()]
        if cimport := re.match(r"from (\S+) cimport (.*)", head):
            yield f"from cython.cimports.{cimport[1]} import {cimport[2]}"
        elif fused := re.match(r"ctypedef fused (\w+)", head):
            yield f"type {fused[1]} = Any"
        elif array := re.fullmatch(r"ctypedef (\w+)\[\w+\] (\w+)", head):
            yield f"{array[2]} = pointer[{translate_type(array[1])}]"
        elif head.startswith("cdef enum"):
            yield from (f"{line.split()[0]}: int" for line in lines)
        elif struct := re.match(r"cdef (?:packed )?struct (\w+)", head):
            yield f"@dataclass\nclass {struct[1]}:"
            yield from (f"    {translate_variable(line)}" for line in lines)
        elif head.startswith("cdef extern"):
            yield from map(translate_external, lines)
        elif head.startswith("cdef inline "):
            yield translate_function(head.removeprefix("cdef inline "))


def generate_stub(declarations: Path) -> str:
    if declarations.with_suffix(".py").exists():
        return f"from {'.'.join(declarations.relative_to(ROOT).with_suffix('').parts)} import *\n"
    return PREAMBLE + "\n".join(translate_pxd(declarations.read_text("utf-8"))) + "\n"


def main() -> None:
    shutil.rmtree(TARGET, ignore_errors=True)
    shutil.copytree(STUBS_DIR / "cython", TARGET / "cython")
    cimports = TARGET / "cython/cimports"
    for declarations in (ROOT / "kaldilat").rglob("*.pxd"):
        stub = cimports / declarations.relative_to(ROOT).with_suffix(".pyi")
        stub.parent.mkdir(parents=True, exist_ok=True)
        stub.write_text(generate_stub(declarations))
    for directory in cimports.rglob("*/"):
        if directory.is_dir():
            (directory / "__init__.pyi").touch()


if __name__ == "__main__":
    main()
