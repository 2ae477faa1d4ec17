"""The invalid inputs of test_every_command.py, for `kaldilat decode`, whose inputs are directories."""

import shutil

import pytest

from kaldilat.cli import catalog
from tests.support.bad_input import TEXT_VARIANTS
from tests.support.invocations import Invocation
from tests.support.recordings import CLIPS
from tests.support.shell import DEMO

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")

BINARY_FILES = ["model/final.mdl", "model/HCLG.fst"]
TEXT_FILES = ["model/words.txt", "model/mfcc.conf", "data/wav.scp", "data/segments", "data/utt2spk"]


@pytest.fixture
def invocation(tmp_path):
    for directory in ("model", "data"):
        (tmp_path / directory).mkdir()
    for name in ("final.mdl", "HCLG.fst", "words.txt", "mfcc.conf", "word_boundary.int"):
        shutil.copy(DEMO / name, tmp_path / "model")
    (tmp_path / "data/wav.scp").write_text(f"talk {CLIPS[0]}\n")
    (tmp_path / "data/segments").write_text("a talk 0 1.2\nb talk 1.2 -1\n")
    (tmp_path / "data/utt2spk").write_text("a speaker\nb speaker\n")
    return Invocation("decode", ("model", "data"), tmp_path)


@pytest.mark.parametrize("name", BINARY_FILES)
@pytest.mark.parametrize("fraction", [0, 0.01, 0.5, 0.999])
def test_a_truncated_file_is_named_and_nothing_is_written(invocation, name, fraction):
    data = (invocation.directory / name).read_bytes()
    (invocation.directory / name).write_bytes(data[: int(fraction * len(data))])
    assert name in invocation.with_options("--out=decode").get_error(None)
    assert not (invocation.directory / "decode").exists()


@pytest.mark.parametrize("name", TEXT_FILES)
def test_a_binary_file_in_place_of_text_is_named(invocation, name):
    shutil.copy(DEMO / "final.mdl", invocation.directory / name)
    assert name in invocation.get_error(None)


@pytest.mark.parametrize("form", TEXT_VARIANTS)
def test_text_as_users_save_it_reads_the_same(invocation, form):
    expected = invocation.get_output(invocation.directory)
    for path in (invocation.directory / name for name in TEXT_FILES):
        path.write_bytes(TEXT_VARIANTS[form](path.read_bytes()))
    assert invocation.get_output(invocation.directory) == expected


def test_a_full_disk_is_an_error(invocation):
    assert "No space" in invocation.get_error(None, stdout="/dev/full")


def test_nan_and_negative_beams_are_errors(invocation):
    for name, option in catalog.find_command("decode").options.items():
        if option.kind is float:
            assert f"--{name}" in invocation.with_options(f"--{name}=nan").get_error(None)
            assert not name.endswith("beam") or option.minimum >= 0
