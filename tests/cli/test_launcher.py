"""`kaldilat env`, and the imports and the environment of a command that a recipe starts."""

import os
import sys

import pytest

from tests.support.lattices import format_archive
from tests.support.shell import ROOT

ONE_LATTICE = format_archive(utt="0 1 7 1,2,3; 1")
SLOW_MODULES = {
    "click",
    "numpy",
    "tqdm",
    "site",
    "typing",
    "re",
    "enum",
    "collections",
    "threading",
    "inspect",
}


def test_the_env_line_takes_precedence_and_does_not_shadow_python(sh):
    sh("mkdir first; touch first/{python,lattice-copy}; chmod +x first/*; kaldilat env >path.sh")
    result = sh(
        "PATH=$PWD/first:/usr/bin:/bin; . ./path.sh; command -v python lattice-copy; echo $KALDILAT_PYTHON"
    )
    assert result.out.split() == [f"{sh.directory}/first/python", f"{ROOT}/bin/lattice-copy", sys.executable]


def test_the_env_line_does_not_join_an_unfinished_last_line(sh):
    sh.write("path.sh", "export MARK=kept")
    assert sh("kaldilat env >>path.sh; . ./path.sh; echo $MARK").out == "kept\n"


def test_a_recipes_python_settings_reach_its_pipes_but_not_our_commands(sh):
    sh("mkdir old; echo 'raise SystemExit(9)' | tee old/click.py old/warnings.py >old/numpy.py")
    settings = "PYTHONPATH=$PWD/old PYTHONHOME=/nonexistent"
    assert "Usage" in sh(f"{settings} kaldilat score --help").out
    sh(f"{settings} lattice-copy 'ark:echo $PYTHONHOME >home; cat|' ark:/dev/null", ONE_LATTICE)
    assert sh.read("home") == "/nonexistent\n"


@pytest.mark.skipif(not os.path.exists("/proc/self/environ"), reason="/proc/self/environ is unavailable")
@pytest.mark.parametrize("ctype", [None, "C", "C.UTF-8"])
@pytest.mark.parametrize("launcher", ["lattice-copy", "python -m kaldilat lattice-copy"])
def test_pipes_get_the_users_own_locale(ctype, launcher, sh):
    sh.env = {name: value for name, value in sh.env.items() if not name.startswith(("LC_", "LANG"))}
    setting = f"LC_CTYPE={ctype}" if ctype else ""
    launcher = launcher.replace("python", sys.executable)
    sh(f"{setting} {launcher} 'ark:echo ${{LC_CTYPE-None}} >ctype; cat|' ark:/dev/null", ONE_LATTICE)
    assert sh.read("ctype") == f"{ctype}\n"


@pytest.mark.parametrize(
    "command",
    [
        "lattice-scale 'ark:cat|' ark:-",
        "lattice-add-penalty ark:- ark:-",
        "lattice-prune ark:- ark:-",
        "lattice-1best ark:- ark:-",
    ],
)
def test_lattice_commands_import_nothing_slow(command, sh):
    sh.write("timed-python", f'#!/bin/sh\nexec {sys.executable} -X importtime "$@"\n')
    log = sh(f"chmod +x timed-python; KALDILAT_PYTHON=./timed-python {command}", ONE_LATTICE).err
    imports = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "kaldilat.core.lattice" in imports
    assert not imports & SLOW_MODULES
