import shutil

import pytest

from egs.benchmark.rows.rescoring import COMPILE, INPUTS
from tests.support.shell import DEMO, ROOT, Shell


@pytest.fixture(scope="session")
def demo_shell(tmp_path_factory):
    """Returns a shell with our commands, in a directory with the demo set and its G.carpa."""
    shell = Shell(tmp_path_factory.mktemp("library"), [ROOT / "bin"])
    shutil.copytree(DEMO, shell.directory, dirs_exist_ok=True)
    shell(INPUTS["big.int.arpa"].replace("{out}", "big.int.arpa"))
    shell(COMPILE.replace("{out}", "G.carpa"))
    return shell


@pytest.fixture
def demo(demo_shell, monkeypatch):
    """Returns `demo_shell`, and makes its directory the working directory."""
    monkeypatch.chdir(demo_shell.directory)
    return demo_shell
