"""Output names, flushing, and files that change under a running command."""

import os
import random
import select
import shutil
import subprocess

import pytest

from kaldilat.tables.shell_words import list_redirections

LATTICE = "utt\n0 1 5 1,2,3\n1\n\n"
ARPA = "\\data\\\nngram 1=3\n\n\\1-grams:\n-99 1\n-1 2\n{} 5\n\n\\end\\\n"
COMPILE = "arpa-to-const-arpa --bos-symbol=1 --eos-symbol=2 - {}"
INVALID_WSPECIFIERS = [
    "ark: | gzip -c >x.gz",
    "ark:gzip -c | cat >x.gz",
    "ark:gzip -c >x.gz |",
    "ark,t: -",
    "ark:x:12",
    "ark:ark:x",
    "ark,scp:x.ark, x.scp",
    "ark,scp:x.ark ,x.scp",
]


@pytest.fixture
def start_server(sh):
    """Starts a command that reads lattices from a pipe, which stays open."""
    processes = []

    def start_process(command):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        processes.append(
            subprocess.Popen(command, shell=True, cwd=sh.directory, env=sh.env, bufsize=0, **pipes)
        )
        return processes[-1]

    yield start_process
    for process in processes:
        if process.returncode is None:
            process.communicate(timeout=60)


def send_request(process, request):
    process.stdin.write(request.encode())
    assert select.select([process.stdout], [], [], 60)[0], "the response was not flushed"
    return process.stdout.read(4096).decode()


@pytest.mark.parametrize("wspecifier", INVALID_WSPECIFIERS)
def test_a_mistyped_output_is_refused_before_anything_is_written(wspecifier, sh):
    assert "cannot write" in sh.get_error(f"lattice-best-path ark:- ark:first '{wspecifier}'", LATTICE)
    assert os.listdir(sh.directory) == []


def test_kaldi_refuses_those_outputs_too(kaldi):
    for wspecifier in INVALID_WSPECIFIERS:
        kaldi(f"lattice-copy ark:- '{wspecifier}'", LATTICE, status=255)


def test_a_mistyped_file_name_is_refused(sh):
    assert "starts with '|'" in sh.get_error("lattice-to-ctm-conf ark:- 'sort | gzip >ctm.gz'", LATTICE)


def test_a_gz_name_alone_is_written_uncompressed_with_a_warning(sh):
    (warning,) = sh("lattice-copy ark:- ark,t:x.gz", LATTICE).get_messages("WARNING")
    assert "'x.gz' is written uncompressed" in warning and sh.read("x.gz").startswith("utt")
    assert sh("lattice-copy ark:- 'ark:|gzip -c >x.gz'", LATTICE).get_messages("WARNING") == []


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(
    "between", ["ark:- | lattice-best-path ark:- ark,t:-", "'ark:|lattice-best-path ark:- ark,t:-'"]
)
def test_each_response_comes_before_the_next_request_is_complete(threads, between, start_server):
    server = start_server(f"lattice-scale --num-threads={threads} ark:- {between}")
    assert send_request(server, LATTICE) == "utt 5 \n"
    assert send_request(server, LATTICE + LATTICE[:9]) == "utt 5 \n"
    assert send_request(server, LATTICE[9:]) == "utt 5 \n"


def test_a_broken_pipe_is_not_reported_as_an_input_error(start_server):
    server = start_server("exec lattice-best-path ark,p:- ark,t:-")
    send_request(server, LATTICE)
    server.stdout.close()
    server.stdin.write(LATTICE.encode())
    assert b"WARNING" not in server.communicate(timeout=60)[1]
    assert server.returncode == -13


@pytest.fixture
def rescoring_server(sh, start_server):
    """A command that has mapped G.carpa, and its first response."""
    sh(COMPILE.format("G.carpa"), ARPA.format(-1))
    sh(COMPILE.format("other.carpa"), ARPA.format(-2))
    os.utime(sh.directory / "G.carpa", (0, 0))
    server = start_server("lattice-lmrescore-const-arpa ark:- G.carpa ark,t:-")
    return server, send_request(server, LATTICE)


def test_compiling_onto_a_model_in_use_does_not_affect_its_readers(sh, rescoring_server):
    server, response = rescoring_server
    sh(COMPILE.format("G.carpa"), ARPA.format(-2))
    assert send_request(server, LATTICE) == response
    assert sh.read("G.carpa") == sh.read("other.carpa")
    assert sorted(os.listdir(sh.directory)) == ["G.carpa", "other.carpa"]


@pytest.mark.parametrize("source", [os.devnull, "other.carpa"])
def test_a_model_that_is_truncated_or_overwritten_in_use_is_reported(source, sh, rescoring_server):
    shutil.copyfile(sh.directory / source, sh.directory / "G.carpa")
    output, log = rescoring_server[0].communicate(LATTICE.encode(), timeout=60)
    assert (rescoring_server[0].returncode, output) == (255, b"")
    assert b"'G.carpa' changed while it was in use" in log


def test_a_burst_of_log_lines_is_complete_and_in_order(sh):
    lattices = "".join(LATTICE.replace("utt", f"utt{index}") for index in range(3000))
    log = sh("lattice-best-path ark:-", lattices + "cut\n0 1", status=255).err.splitlines()
    assert [line.split()[4] for line in log[1:-1]] == [f"utt{index}," for index in range(3000)]
    assert log[-1].startswith("ERROR")


def test_a_response_comes_before_a_named_pipe_is_opened(sh, start_server):
    sh.write("first", LATTICE.removeprefix("utt"))
    sh("mkfifo second")
    server = start_server("lattice-best-path scp:- ark,t:-")
    try:
        assert send_request(server, "a first\nb second\n") == "a 5 \n"
    finally:
        sh("cat first >second")


@pytest.mark.parametrize("text", [LATTICE, LATTICE.replace("utt", "utt ")])
def test_lines_that_end_in_carriage_returns_are_named(text, sh):
    assert "must end in a line feed" in sh.get_error("lattice-copy ark:- ark:out", text.replace("\n", "\r"))


@pytest.mark.parametrize(
    "command",
    [
        "cat >{} 2>log",
        "cat 2>|log 1>{}",
        "cat >{} 2>>log 3>trace",
        "cat 2>log | sort >{} 2>log",
        "tee {} >log 2>&1",
        "cat >{0}.tmp 2>/dev/stderr && mv {0}.tmp {0}",
        "echo header >{0}; cat >{0}",
        'grep -v ">" - >{}',
        "name={}; cat >$name",
        "mkdir {0}.d && cd {0}.d && cat >out && mv out ../{0}",
    ],
)
def test_output_commands_may_share_a_log(command, sh):
    sh.write("in.ark", LATTICE)
    wspecifiers = " ".join(f"'ark,t:|{command.format(name)}'" for name in ("words", "alignments"))
    sh(f"touch log && lattice-best-path 'ark:cat in.ark 2>log|' {wspecifiers} 2>stderr")
    assert (sh.read("words"), sh.read("alignments")) == ("utt 5 \n", "utt 3 \n")


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ("|cat >out 2>log", "|cat >out 2>log", "same file"),
        ("|cat >out 2>&1", "|gzip -c &>out", "same file"),
        ("|head -n 2 >out", "|head -n 2 1>./out", "same file"),
        ("|cat >&out", "out", "same file"),
        ("|(cat)>out", "|cat >$PWD/out", "same file"),
        ("out", "|cat >other 2>out", "same file"),
        ("|cat >other 2>out", "out", "same file"),
        ("out", "|cat >other 2>in.ark", "both an input and an output"),
    ],
)
def test_redirections_that_lose_data_are_refused(first, second, message, sh):
    sh.write("in.ark", LATTICE)
    assert message in sh.get_error(f"lattice-best-path 'ark:cat <in.ark|' 'ark,t:{first}' 'ark,t:{second}'")
    assert os.listdir(sh.directory) == ["in.ark"]


def test_random_redirections_match_the_shell(sh):
    rng = random.Random(0)
    fragments = [">a", "> b", "1>c", "2>a", "2> b", "2 >c", "2>&1", ">&2", "&>a", ">|b", "'>' c", "3>c"]
    for _ in range(60):
        command = " ".join(["echo data", *rng.choices(fragments, k=3)])
        sh(f"rm -f a b c; {command}")
        redirections = list_redirections(command)
        assert {path for path, _ in redirections} == set(os.listdir(sh.directory)), command
        assert all("data" in sh.read(path) for path, is_log in redirections if not is_log), command


def test_malformed_commands_are_parsed_without_an_exception():
    rng = random.Random(0)
    for _ in range(3000):
        command = "".join(rng.choices("a2 <>|&;()'\"\\$~\0-", k=rng.randrange(12)))
        assert all(path and "\0" not in path for path, _ in list_redirections(command))
