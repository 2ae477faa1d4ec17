"""Invalid and hand-edited files as each input of each command. A new command needs only a benchmark row."""

import gzip
import re

import pytest

from kaldilat.formats.fst_header import FST_MAGIC
from tests.support.bad_input import KEYS, TEXT_VARIANTS, get_options, parametrize_commands, parametrize_inputs
from tests.support.invocations import OUT, Invocation
from tests.support.lattices import format_archive

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def redirect_outputs(invocation, name):
    """Returns one invocation for each output, with that output redirected to `name`."""
    return [
        invocation.with_word(index, word.replace(OUT, name))
        for index, word in enumerate(invocation.words)
        if OUT in word
    ]


def has_output(invocation):
    return bool(redirect_outputs(invocation, ""))


def make_archive(text):
    return format_archive(**{key.decode(): text for key in KEYS}).encode()


@parametrize_commands()
def test_it_has_inputs_and_writes_something(invocation, tmp_path):
    assert invocation.inputs
    assert invocation.get_output(tmp_path) or invocation.name == "lattice-equivalent"


@parametrize_inputs()
def test_a_missing_input_is_named_and_preserves_the_output(input_file, out):
    out.write_text("old content")
    assert "nowhere" in input_file.with_path("nowhere").get_error(out)
    assert out.read_text() == "old content"


@parametrize_inputs(lambda input_file: input_file.is_binary and not input_file.is_table)
def test_a_truncated_file_is_an_error(input_file, tmp_path, out):
    assert "changed" in input_file.with_content(
        input_file.data[: min(len(input_file.data) // 2, 300)], tmp_path
    ).get_error(out)


@pytest.mark.parametrize("extra", [3, len(KEYS[1]), len(KEYS[1]) + 1, len(KEYS[1]) + 8])
@parametrize_inputs(lambda input_file: input_file.is_binary and input_file.is_table)
def test_a_truncated_archive_is_an_error(extra, input_file, tmp_path, out):
    truncated = input_file.with_content(input_file.data[: input_file.second_entry_offset + extra], tmp_path)
    assert re.search("changed'.*utterance", truncated.get_error(out))


@parametrize_inputs()
def test_a_failed_input_pipe_is_an_error(input_file, out):
    assert "status 3" in input_file.with_path(
        f"head -c {input_file.second_entry_offset} {input_file.file}; exit 3|"
    ).get_error(out)


@parametrize_commands(lambda invocation: invocation.name != "lattice-equivalent")
def test_a_full_disk_is_an_error(invocation, out):
    errors = [full.get_error(out) for full in redirect_outputs(invocation, "/dev/full")]
    if invocation.run(out).stdout:
        errors.append(invocation.get_error(out, stdout="/dev/full"))
    assert errors
    assert all("No space" in error for error in errors), errors


@parametrize_commands(has_output)
def test_a_failed_output_pipe_is_an_error(invocation, out):
    for failing in redirect_outputs(invocation, "|cat >/dev/null; exit 3"):
        assert "status 3" in failing.get_error(out)


@parametrize_inputs(lambda input_file: has_output(input_file.invocation))
def test_an_input_is_never_overwritten_while_it_is_read(input_file, tmp_path):
    invocation = input_file.with_content(input_file.data, tmp_path)
    if input_file.may_be_replaced:
        printed = invocation.run(tmp_path / "changed").stdout
        assert printed + (tmp_path / "changed").read_bytes() == input_file.invocation.get_output(tmp_path)
        return
    assert "both an input and an output" in invocation.get_error(tmp_path / "changed")
    assert (tmp_path / "changed").read_bytes() == input_file.data


@pytest.mark.parametrize(
    "text",
    ["0 1 1 nan,0,1; 1", "0 1 1 1,0,1; 1 0,-inf,", "0 2000000000 1; 2000000000", "0 -1 1; 0", "0 1 word; 1"],
)
@parametrize_inputs(lambda input_file: input_file.is_lattices)
def test_a_corrupt_lattice_is_an_error_naming_the_utterance(text, input_file, tmp_path, out):
    corrupt = input_file.with_content(format_archive(**{KEYS[0].decode(): text}).encode(), tmp_path)
    assert f"changed', utterance {KEYS[0].decode()}" in corrupt.get_error(out)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "0",
        "0 1 2 1,1,1",
        "0 1 2 1,1,1; 1 0 3 1,1,1; 1",
        "0 1 0 1,1,; 1 0 0 -9,1,; 1",
        "0 1 2 0,0,1_1; 0 1 3 0,0,1; 1",
    ],
    ids=["empty", "one state", "no final state", "cycle", "negative cycle", "unequal lengths"],
)
@parametrize_inputs(lambda input_file: input_file.is_lattices)
def test_a_degenerate_lattice_succeeds_or_is_reported(text, input_file, tmp_path, out):
    finished = input_file.with_content(make_archive(text), tmp_path).run(out)
    assert finished.status == 0 or re.search("WARNING|ERROR|inequivalent", finished.err), finished.err


@parametrize_inputs(
    lambda input_file: (
        input_file.is_lattices and any(word.endswith("final.mdl") for word in input_file.invocation.words)
    )
)
def test_lattices_from_another_model_are_an_error(input_file, tmp_path, out):
    mismatched = input_file.with_content(make_archive("0 1 2 1,1,999999; 1"), tmp_path)
    assert re.search("utterance.*another model", mismatched.get_error(out))


@parametrize_inputs(
    lambda input_file: (
        input_file.is_table and input_file.data.startswith(KEYS[0]) and KEYS[2] in input_file.data
    )
)
def test_a_table_that_is_falsely_declared_sorted_loses_nothing_silently(input_file, tmp_path, out):
    last = input_file.data.index(KEYS[2])
    unsorted = input_file.with_content(input_file.data[last:] + input_file.data[:last], tmp_path)
    finished = unsorted.with_word(
        input_file.index, unsorted.words[input_file.index].replace("ark", "ark,s", 1)
    ).run(out)
    if finished.status == 255:
        assert "out of order" in finished.get_messages("ERROR")[0]
    else:
        undeclared = unsorted.run(out)
        assert finished.stdout == undeclared.stdout
        assert finished.get_messages("WARNING") == undeclared.get_messages("WARNING")


@parametrize_inputs()
def test_an_empty_file_does_not_crash(input_file, tmp_path, out):
    finished = input_file.with_content(b"", tmp_path).run(out)
    assert finished.status != 255 or len(finished.get_messages("ERROR")) == 1


@parametrize_commands(
    lambda invocation: any(option.kind is float for option in get_options(invocation).values())
)
def test_nan_options_and_negative_beams_are_errors(invocation, out):
    for name, option in get_options(invocation).items():
        if option.kind is float:
            others = [word for word in invocation.words if not word.startswith(f"--{name}=")]
            assert f"--{name}" in Invocation(
                invocation.name, (f"--{name}=nan", *others), invocation.directory
            ).get_error(out)
            assert not name.endswith("beam") or option.minimum >= 0 or (option.default or 0) < 0


@parametrize_commands()
def test_a_misspelt_option_names_the_nearest(invocation, out):
    assert "did you mean --verbose" in invocation.with_options("--verbsoe=1").get_error(out)


@parametrize_commands()
def test_options_may_take_their_value_after_a_space(invocation, tmp_path):
    words = ["--verbose", "0"]
    for word in invocation.words:
        takes_value = (
            word.startswith("--") and get_options(invocation)[word[2:].partition("=")[0]].kind is not bool
        )
        words += word.split("=", 1) if takes_value else [word]
    assert Invocation(invocation.name, tuple(words), invocation.directory).get_output(
        tmp_path
    ) == invocation.get_output(tmp_path)


@parametrize_commands(lambda invocation: "num-threads" in get_options(invocation))
def test_threads_change_nothing(invocation, tmp_path):
    assert invocation.with_options("--num-threads=3").get_output(tmp_path) == invocation.get_output(tmp_path)


@parametrize_inputs()
def test_a_gzipped_file_reads_the_same(input_file, tmp_path):
    assert input_file.with_content(gzip.compress(input_file.data), tmp_path).get_output(
        tmp_path
    ) == input_file.invocation.get_output(tmp_path)


@pytest.mark.parametrize("form", TEXT_VARIANTS)
@parametrize_inputs(lambda input_file: not input_file.is_binary)
def test_text_as_users_save_it_reads_the_same(form, input_file, tmp_path):
    saved = input_file.with_content(TEXT_VARIANTS[form](input_file.data), tmp_path)
    assert saved.get_output(tmp_path) == input_file.invocation.get_output(tmp_path)


@parametrize_inputs(lambda input_file: input_file.is_lattices and input_file.is_table)
def test_a_script_with_blank_lines_reads_as_its_archive(input_file, tmp_path):
    entries = re.finditer(b"((?:%s)[!-~]*) %s" % (b"|".join(KEYS), FST_MAGIC), input_file.data)
    lines = [b"\r\n%s\t%s:%d\r\n" % (entry[1], bytes(input_file.file), entry.end(1) + 1) for entry in entries]
    (tmp_path / "list").write_bytes(b"".join(lines))
    scp_invocation = input_file.invocation.with_word(input_file.index, f"scp:{tmp_path}/list")
    assert scp_invocation.get_output(tmp_path) == input_file.invocation.get_output(tmp_path)


@pytest.mark.parametrize("encoding", ["utf-8", "gbk"])
@parametrize_commands(lambda invocation: any(KEYS[2] in file.read_bytes() for _, file in invocation.inputs))
def test_keys_in_any_encoding_pass_through(encoding, invocation, tmp_path):
    suffix = "\u8bed\u97f3".encode(encoding)
    renamed = invocation
    for index, file in invocation.inputs:
        (tmp_path / f"input{index}").write_bytes(file.read_bytes().replace(KEYS[2], KEYS[2] + suffix))
        renamed = renamed.with_input(index, tmp_path / f"input{index}")
    assert renamed.get_output(tmp_path) == invocation.get_output(tmp_path).replace(KEYS[2], KEYS[2] + suffix)
