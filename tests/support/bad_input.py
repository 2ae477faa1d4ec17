"""Parametrizes tests over the commands and input files that a kind of invalid input applies to."""

from dataclasses import dataclass
from pathlib import Path

import pytest

from kaldilat.cli import catalog
from kaldilat.formats.fst_header import FST_MAGIC
from tests.support.invocations import Invocation, get_invocations
from tests.support.shell import DEMO

KEYS = [line.split()[0] for line in (DEMO / "text").read_bytes().splitlines()[:3]]


@dataclass(frozen=True)
class InputFile:
    invocation: Invocation
    index: int
    file: Path

    @property
    def data(self):
        return self.file.read_bytes()

    @property
    def is_table(self):
        return self.invocation.is_table(self.index)

    @property
    def may_be_replaced(self):
        """Whether this is a single FST that the command may replace with its result."""
        arguments = catalog.find_command(self.invocation.name).arguments
        return self.data.startswith(FST_MAGIC) and any(argument.may_be_replaced for argument in arguments)

    @property
    def is_binary(self):
        return b"\0" in self.data[:200]

    @property
    def is_lattices(self):
        return FST_MAGIC in self.data[:200] and b"lattice" in self.data[:200]

    @property
    def second_entry_offset(self):
        """The second entry's offset; 0 if the file has one entry or is not a table."""
        return max(self.data.find(KEYS[1]), 0) if self.is_table else 0

    def with_path(self, name):
        """Returns the invocation that reads `name` instead."""
        return self.invocation.with_input(self.index, name)

    def with_content(self, content, directory):
        """Returns the invocation that reads `content` instead, from `directory`/changed."""
        (directory / "changed").write_bytes(content)
        return self.with_path(directory / "changed")


def get_options(invocation):
    return catalog.find_command(invocation.name).options


def parametrize_commands(predicate=lambda invocation: True):
    selected = list(filter(predicate, get_invocations()))
    return pytest.mark.parametrize("invocation", selected, ids=[invocation.name for invocation in selected])


def parametrize_inputs(predicate=lambda input_file: True):
    inputs = [
        InputFile(invocation, index, file)
        for invocation in get_invocations()
        for index, file in invocation.inputs
    ]
    inputs = list(filter(predicate, inputs))
    return pytest.mark.parametrize(
        "input_file", inputs, ids=[f"{entry.invocation.name} {entry.file.name}" for entry in inputs]
    )


TEXT_VARIANTS = {
    "bom": lambda data: b"\xef\xbb\xbf" + data,
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "tabs": lambda data: data.replace(b" ", b"\t"),
    "blank lines": lambda data: b"\n" + data + b"\n \n",
    "no last newline": lambda data: data.rstrip(b"\n"),
}
