"""Finds commands by the names of their modules, so that a run imports only its own."""

import os
lazy from typing import Any

from kaldilat.cli.command import Command

# kaldilat's own tools run as `kaldilat NAME`; every other command is also a separate executable.
TOOLS_TOPIC = "tools"

_ROOT = f"{os.path.dirname(__file__)}/commands"


def list_topics() -> list[str]:
    return sorted(name for name in os.listdir(_ROOT) if not name.startswith(("_", ".")))


def list_program_topics() -> list[str]:
    return [topic for topic in list_topics() if topic != TOOLS_TOPIC]


def get_topic_title(topic: str) -> str:
    return (_import_module(topic).__doc__ or topic).rstrip(".")


def list_commands(topic: str) -> list[str]:
    """Lists the commands of `topic`. Modules whose names start with an underscore are shared code."""
    files = os.listdir(os.path.join(_ROOT, topic))
    return sorted(name[:-3].replace("_", "-") for name in files if name.endswith(".py") and name[0] != "_")


def find_topic(name: str) -> str | None:
    module = name.replace("-", "_")
    if module.isidentifier() and "_" not in name and module[0] != "_":
        for topic in os.listdir(_ROOT):
            if os.access(f"{_ROOT}/{topic}/{module}.py", os.F_OK):
                return topic
    return None


def find_command(name: str) -> Command | None:
    topic = find_topic(name)
    return _import_module(f"{topic}.{name.replace('-', '_')}").command if topic else None


def format_invocation(topic: str, name: str) -> str:
    """Returns the words that invoke the command `name`."""
    return f"kaldilat {name}" if topic == TOOLS_TOPIC else name


def _import_module(module: str) -> Any:
    # importlib.import_module would do, but importlib is one more module to load.
    return __import__(f"kaldilat.cli.commands.{module}", fromlist=["__doc__"])
