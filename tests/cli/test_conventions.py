"""Options, logs, exit statuses, threads, signals and the launchers."""

import inspect
import os
import pty
import re
import runpy
import signal
import subprocess
import time
from typing import get_args

import pytest

from kaldilat.cli import catalog
from tests.support.lattices import format_archive
from tests.support.shell import ROOT

ONE_LATTICE = format_archive(utt="0 1 7 1,2,3; 1")
LATTICES = '"ark:gunzip -c $DEMO/lat.1.gz|"'


def get_scaled_weight(sh, options):
    return sh(f"lattice-scale {options} ark:- ark,t:-", ONE_LATTICE).out.split()[4]


@pytest.mark.parametrize(
    "options",
    ["--lm-scale=2", "--LM_Scale=2", "'--lm-scale= 2 '", "--lm-scale 2", "--lm-scale=5 --lm-scale=2e0 --"],
)
def test_option_spellings(options, sh):
    assert get_scaled_weight(sh, options) == "2,2,3"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--lm-scal=2", "did you mean --lm-scale"),
        ("--lm-scale=nan", "not a number"),
        ("--lm-scale=1_0", "not a number"),
        ("--verbose=2.0", "not an integer"),
        ("--write-compact=yes", "not true or false"),
        ("--write-compact=", "not true or false"),
        ("--lm-scale --acoustic-scale=2", "needs a value"),
        ("--acoustic-scale=2 --inv-acoustic-scale=2", "not both"),
        ("--lm-scale=inf", "utterance utt"),
        ("--config=missing", "cannot read 'missing'"),
    ],
)
def test_invalid_options(options, cause, sh):
    assert cause in sh.get_error(f"lattice-scale {options} ark:- ark:-", ONE_LATTICE)


def test_the_command_line_overrides_a_config_file_in_any_order(sh):
    sh.write("conf", b"\xef\xbb\xbf# scales\r\n--lm-scale=3  # why\r\n\r\n\t--acoustic-scale = 4")
    assert get_scaled_weight(sh, "--config=conf") == "3,8,3"
    assert get_scaled_weight(sh, "--lm-scale=2 --config=conf") == "2,8,3"
    sh.write("conf", "lm-scale=3\n")
    assert "'conf': line 1" in sh.get_error("lattice-scale --config=conf ark:- ark:-")


def test_a_config_value_may_follow_a_space_unless_it_is_a_boolean(sh):
    sh.write("conf", "--lm-scale 3\n--write-compact\n")
    assert get_scaled_weight(sh, "--config conf") == "3,2,3"
    sh.write("conf", "--write-compact false\n")
    assert "write --write-compact=false" in sh.get_error("lattice-scale --config=conf ark:- ark:-")


def test_help_goes_to_standard_error_even_after_positionals(sh):
    result = sh("lattice-prune ark:a --help=false")
    assert result.out == ""
    assert "Usage: lattice-prune [options] <lattice-rspecifier> <lattice-wspecifier>" in result.err


def test_exit_statuses(sh):
    assert "Usage" in sh("lattice-copy ark:a", status=1).err
    assert "go before" in sh("lattice-copy ark:a ark:b --write-compact=false", status=1).err
    sh("lattice-copy ark:/dev/null ark:-", status=1)
    sh("lattice-copy --ignore-missing ark:/dev/null ark:-")
    mixed = sh("lattice-best-path ark:- ark,t:- ''", format_archive(empty="") + ONE_LATTICE)
    assert mixed.out == "utt 7 \n"
    assert "utterance empty" in mixed.get_messages("WARNING")[0]


def test_log_lines_have_kaldis_format(sh):
    echo, last = sh("lattice-copy 'ark:cat|' ark:/dev/null", ONE_LATTICE).err.splitlines()
    assert echo == "lattice-copy 'ark:cat|' ark:/dev/null "
    assert re.fullmatch(
        r"LOG \(lattice-copy\[\S+\]:\w+\(\):\w+\.py:\d+\) Done 1 utterances, failed for 0.", last
    )
    assert sh("lattice-copy --print-args=F ark:- ark:/dev/null", ONE_LATTICE).err == last + "\n"


def test_a_closed_standard_error_keeps_the_log_out_of_the_output(sh):
    sh.write("one", ONE_LATTICE)
    sh("lattice-copy ark:one ark:expected; lattice-prune ark:one 'ark:|cat >piped' 2>&-")
    sh("lattice-copy ark:- ark:out <one 2>&-; cmp out expected && cmp piped expected")


def test_closed_standard_input_and_output_are_errors(sh):
    sh.write("one", ONE_LATTICE)
    assert "standard output" in sh.get_error("lattice-copy ark:one ark:- >&-")
    assert "standard input" in sh.get_error("lattice-copy ark:- ark:out <&-")


@pytest.mark.parametrize("command", ["lattice-to-nbest", "lattice-to-post", "lattice-depth-per-frame"])
def test_a_required_output_cannot_be_empty(command, sh):
    assert "is empty; to discard it" in sh.get_error(f"{command} ark:- ''", ONE_LATTICE)


@pytest.mark.parametrize("command", ["lattice-mbr-decode", "nbest-to-linear"])
def test_outputs_that_are_optional_in_kaldi_may_be_empty(command, sh):
    assert sh(f"{command} ark:- '' ark,t:-", ONE_LATTICE).out.startswith("utt ")


def test_a_missing_input_preserves_the_output(sh):
    sh.write("out", "old content")
    assert "No such file" in sh.get_error("lattice-copy ark:missing ark:out")
    assert sh.read("out") == "old content"


@pytest.mark.parametrize("reader", ["ark:- | head -c 1", "'ark:|head -c 1'"])
def test_a_reader_may_stop_early(reader, sh):
    assert sh(f"lattice-copy {LATTICES} {reader}; exit $?", status=141).get_messages("ERROR") == []


@pytest.mark.parametrize("lists", ["--include=a", "--exclude=b", "--write-compact=false --exclude=b"])
def test_copying_a_subset(lists, sh):
    sh.write("a", "first and more\n")
    sh.write("b", "second\n")
    assert (
        sh(f"lattice-copy {lists} ark:- ark,t:-", format_archive(first="0", second="0")).out
        == "first \n0\n\n"
    )


def test_a_negative_penalty_applies_and_is_not_kept(sh):
    lattices = format_archive(utt="0 2 7 1,0,; 0 1 8 1,0,; 1 2 9 1,0,; 2")
    assert sh("lattice-1best --word-ins-penalty=-2 ark:- ark,t:-", lattices).out.split() == (
        ["utt", "0", "1", "8", "1,0,", "1", "2", "9", "1,0,", "2"]
    )


@pytest.mark.parametrize(
    "command",
    [
        "lattice-to-nbest --n=1 ark:- ark,t:-",
        "lattice-to-nbest --n=3 --acoustic-scale=0.5 ark:- ark,t:-",
        "lattice-prune --beam=1 ark:- ark,t:-",
        "lattice-determinize-pruned ark:- ark,t:-",
        "lattice-compose --rho-label=9 --compose-with-fst=true ark:- ark:rho.txt ark,t:-",
    ],
    ids=lambda command: command.split(" ark:")[0],
)
def test_small_outputs_match_kaldi(command, sh, recorded):
    table = format_archive(
        a="0 1 1 1,1,5_6; 0 2 2 1,4,6_6; 1 2 0 0.5,0,; 2 3 3 0,0,7_8; 3 0.5,0,9", b="0 1 4 1,2,3; 1 2,0,"
    )
    sh.write("rho.txt", format_archive(a="0 0 2 2 -1; 0 0 9 9 0.5; 0 2"))
    assert sh(command, table).out == recorded(command, table)


def test_threads_keep_the_order_of_output_and_logs(sh):
    serial, parallel = (
        sh(f"lattice-prune --print-args=0 --num-threads={n} {LATTICES} ark:-") for n in (1, 4)
    )
    assert serial == parallel


def test_threads_write_the_entries_before_a_read_error(sh):
    result = sh("lattice-copy --num-threads=2 ark:- ark,t:-", ONE_LATTICE + "bad \nx\n", status=255)
    assert result.out.startswith("utt")


@pytest.mark.parametrize("signum", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("threads", [1, 2])
def test_a_signal_stops_a_kernel_and_every_child(signum, threads, sh):
    long_command = "lattice-determinize-pruned --beam=inf --max-mem=-1"
    source = "ark:echo $$ >pid; cat large; cat large; sleep 100|"
    steps = [f"{state} {state + 1} {word} 0,0,1" for state in range(60) for word in (1, 2)]
    steps += [f"{state} {state + 2} 1 {state / 7},0,1" for state in range(59)]
    sh.write("large", format_archive(utt="\n".join([*steps, "60"])))
    process = subprocess.Popen(
        [*long_command.split(), f"--num-threads={threads}", source, "ark:/dev/null"],
        cwd=sh.directory,
        env=sh.env,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while not (sh.directory / "pid").exists():
        time.sleep(0.01)
    time.sleep(0.2)
    process.send_signal(signum)
    # A surviving child process would hold standard error open.
    _, err = process.communicate(timeout=20)
    assert process.returncode == -signum
    assert b"ERROR" not in err
    assert b"Traceback" not in err


@pytest.mark.parametrize("table", ["ark:$DEMO/text", "'ark:cat $DEMO/text|'"])
def test_a_signal_stops_a_long_bootstrap(table, sh):
    long_command = f"compute-wer-bootci --replications=2000000000 {table} {table}"
    sh(f"timeout --preserve-status --kill-after=20 0.5 {long_command}", status=128 + signal.SIGTERM)


@pytest.mark.parametrize(
    ("name", "output", "log_line"),
    [("lattice-copy", "ark:out", "LOG (lattice-copy"), ("kaldilat convert", "--to k2 out/", "Done 2")],
)
def test_the_progress_bar_appears_on_a_terminal_only(sh, name, output, log_line):
    sh.write("one", ONE_LATTICE)
    command = f"{name} 'ark:cat one; sleep 1; sed s/utt/second/ one|' {output}"
    assert "\r" not in sh(command).err
    controller, terminal = pty.openpty()
    subprocess.run(
        command,
        shell=True,
        cwd=sh.directory,
        env={**sh.env, "TERM": "xterm"},
        stdout=terminal,
        stderr=terminal,
        check=True,
    )
    screen = os.read(controller, 10_000).decode()
    os.close(controller)
    os.close(terminal)
    assert f"{name}: 2 utterances [" in screen
    assert f"\r\x1b[K{log_line}" in screen


def test_commands_entry_points_and_launchers_agree():
    topics = [topic for topic in catalog.list_topics() if topic != catalog.TOOLS_TOPIC]
    programs = {"kaldilat"} | {name for topic in topics for name in catalog.list_commands(topic)}
    assert programs == set(runpy.run_path(ROOT / "setup.py")["list_command_names"]())
    assert programs == set(os.listdir(ROOT / "bin"))


@pytest.mark.parametrize("topic", catalog.list_program_topics())
def test_annotations_match_the_declarations(topic):
    """mypy checks the uses of a parameter or field, but cannot see which type its declaration gives it."""
    for command in map(catalog.find_command, catalog.list_commands(topic)):
        types = {
            argument.keyword: tuple[str, ...] if argument.is_list else str for argument in command.arguments
        }
        for option in command.options.values():
            types[option.keyword] = option.kind | None if option.default is None else option.kind
        for record in command.records:
            annotations = inspect.get_annotations(record.factory)
            fields = [field for field in record.fields if field in types]
            for field in fields:
                declared = types.pop(field)
                # A record that several commands share may take the union of their nested records.
                is_nested = any(other.keyword == field for other in command.records)
                assert declared in (annotations[field], *(get_args(annotations[field]) if is_nested else ()))
            types[record.keyword] = annotations.get("return", record.factory)
        actual = inspect.get_annotations(command.function)
        del actual["run"], actual["return"]
        actual.pop(inspect.getfullargspec(command.function).varkw, None)
        assert actual == {keyword: types[keyword] for keyword in actual}


def test_every_kaldi_option_is_accepted_with_its_default(kaldi):
    num_compared = 0
    for topic in catalog.list_topics():
        for name in catalog.list_commands(topic):
            if topic == catalog.TOOLS_TOPIC or kaldi(f"command -v {name}", status=None).status:
                continue
            options = catalog.find_command(name).options
            for option, kind, default in re.findall(
                r"^  --([\w-]+) +:.*?\((\w+), default = (.*?)\)$", kaldi(f"{name} --help").err, re.M | re.S
            ):
                if option != "help":
                    convert = {
                        "string": lambda text: text.strip('"'),
                        "bool": lambda text: text == "true",
                    }.get(kind, float)
                    expected = convert(default)
                    expected = pytest.approx(expected, rel=1e-5) if isinstance(expected, float) else expected
                    assert options[option.replace("_", "-")].default == expected, (name, option)
                    num_compared += 1
    assert num_compared > 500
