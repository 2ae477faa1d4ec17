import importlib.util
import os
import re
import shutil
from pathlib import Path

import pytest

from egs.benchmark.workspace import Workspace
from tests.support.recipes import RecipeMaker
from tests.support.shell import DEMO, ROOT, Shell


@pytest.fixture
def sh(tmp_path):
    """Runs shell commands in a temporary directory, with kaldilat on PATH and without Kaldi."""
    return Shell(tmp_path, [ROOT / "bin"])


@pytest.fixture(scope="session")
def kaldi_bin():
    directory = Path(os.environ.get("KALDI_BIN", "missing")).resolve()
    if not (directory / "lattice-copy").exists():
        _skip_or_fail("KALDI_BIN does not name a directory of Kaldi's programs")
    return directory


@pytest.fixture(scope="session")
def kaldi_root():
    """A checkout of Kaldi, for its stock scripts. It is optional even with KALDILAT_REQUIRE_ALL."""
    directory = Path(os.environ.get("KALDI_ROOT", "missing")).resolve()
    if not (directory / "egs/wsj/s5/steps").is_dir():
        pytest.skip("KALDI_ROOT does not name a checkout of Kaldi")
    return directory


@pytest.fixture(scope="session")
def graphviz():
    if not shutil.which("dot"):
        _skip_or_fail("Graphviz's dot is not on PATH")


@pytest.fixture(scope="session")
def data_dir():
    """The larger data sets and published models; docs/testing.md lists them."""
    directory = Path(os.environ.get("KALDILAT_DATA", "missing")).resolve()
    if not directory.is_dir():
        _skip_or_fail("KALDILAT_DATA does not name a directory of data sets")
    return directory


@pytest.fixture(scope="session")
def neural():
    if not (importlib.util.find_spec("torch") and importlib.util.find_spec("transformers")):
        _skip_or_fail("the neural extra is not installed")


def _skip_or_fail(reason):
    (pytest.fail if os.environ.get("KALDILAT_REQUIRE_ALL") else pytest.skip)(reason)


@pytest.fixture
def kaldi(tmp_path, kaldi_bin):
    """Like `sh`, in the same directory, but with Kaldi's programs instead of ours."""
    return Shell(tmp_path, [kaldi_bin])


@pytest.fixture
def recorded(request, tmp_path):
    """Returns Kaldi's output for a command. RECORD=1 runs Kaldi and saves that under tests/recorded."""

    def get_output(command, stdin=b"", label=""):
        name = re.sub(r"[^\w.-]+", "_", f"{request.node.name} {label}").strip("_").removeprefix("test_")
        path = ROOT / "tests" / "recorded" / request.path.stem.removeprefix("test_") / f"{name}.txt"
        if os.environ.get("RECORD"):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(request.getfixturevalue("kaldi")(command, stdin).out)
        return path.read_text()

    return get_output


@pytest.fixture(scope="session")
def demo_workspace(tmp_path_factory, kaldi_bin):
    """The demo set, in which Kaldi derives the benchmark's input files on demand."""
    return Workspace(DEMO, tmp_path_factory.mktemp("demo"), kaldi_bin)


@pytest.fixture
def recipe(tmp_path, kaldi_root, data_dir, kaldi_bin):
    """Makes copies of a recipe directory for Kaldi's stock scripts."""
    return RecipeMaker(tmp_path, data_dir, kaldi_root, kaldi_bin)
