"""The manual is true: its examples run, its links resolve, and its lists match the commands."""

import doctest
import re
import shlex
import shutil
import textwrap
from itertools import takewhile
from typing import NamedTuple

import pytest

from kaldilat import __version__
from kaldilat.cli import catalog, main
from tests.support.manual import EXAMPLE_FIXTURES
from tests.support.shell import DEMO, ROOT

DOCS = ROOT / "docs"
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(DOCS.glob("*.md"))]
# The reference's examples have a test of their own, and those of the measurements take minutes.
PAGES_WITH_EXAMPLES = [page for page in PAGES if page.name not in ("commands.md", "performance.md")]
COMMANDS = {name: topic for topic in catalog.list_topics() for name in catalog.list_commands(topic)}
FENCED = re.compile(r"(?ms)^ *```(\w*)\n(.*?)^ *```$")
# These commands install, test or time the project, or need a cluster.
NOT_RUN = re.compile(r"pip install|run\.sh|/shared/kaldilat|slurm\.pl")
# An example that holds one of these markers requires those pytest fixtures.
FIXTURES_BY_MARKER = {
    ".svg": ["graphviz"],
    "fstproject": ["kaldi_bin"],
    "facebook/": ["neural", "data_dir"],
    "/gpt2": ["neural", "data_dir"],
}


class Example(NamedTuple):
    language: str
    text: str
    expected_output: str | None = None

    @property
    def marker(self):
        if self.language != "sh":
            return None
        return next((marker for marker in FIXTURES_BY_MARKER if marker in self.text), None)


def parse_examples(page):
    """A `sh` or `python` block must succeed, and a `console` or `pycon` block must print what it shows."""
    for language, indented in FENCED.findall(page.read_text()):
        text = textwrap.dedent(indented)
        if language == "console":
            for command, expected_output in re.findall(r"(?m)^\$ ((?:.*\\\n)*.*\n)((?:(?!\$ ).*\n)*)", text):
                yield Example("sh", command, expected_output)
        elif language in ("sh", "python", "pycon") and not NOT_RUN.search(text):
            yield Example(language, text)


def list_example_runs():
    """Each page runs with Python alone, and once more for each marker among its examples."""
    for page in PAGES_WITH_EXAMPLES:
        for marker in sorted({example.marker for example in parse_examples(page)}, key=str):
            yield pytest.param(page, marker, id=f"{page.name} with {marker}" if marker else page.name)


def read_prose(page):
    return FENCED.sub("", page.read_text())


def list_anchors(page):
    titles = re.findall(r"(?m)^#+ (.*)", read_prose(page))
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def is_valid_link(link, page):
    name, _, anchor = link.partition("#")
    target = page.parent / name if name else page
    return target.exists() and (not anchor or anchor in list_anchors(target))


def get_page_name(page):
    return page.name


def test_the_reference_is_up_to_date(sh):
    assert sh("kaldilat reference").out == (DOCS / "commands.md").read_text()


@pytest.mark.parametrize("page", [*PAGES, ROOT / "egs/benchmark/results.md"], ids=get_page_name)
def test_links_resolve(page):
    links = re.findall(r"\]\((?!https?:)([^)\s]+)\)", read_prose(page))
    assert [link for link in links if not is_valid_link(link, page)] == []


def test_differences_from_kaldi_are_on_one_page():
    assert [page.name for page in PAGES if "differences-from-kaldi" in list_anchors(page)] == [
        "differences.md"
    ]


def test_the_readme_links_every_page():
    linked = set(re.findall(r"\(docs/([\w-]+\.md)\)", read_prose(ROOT / "README.md")))
    assert linked == {page.name for page in DOCS.glob("*.md")}


def test_the_changelog_starts_with_this_version():
    assert re.findall(r"(?m)^## (.*)", read_prose(ROOT / "CHANGELOG.md"))[0] == __version__


def test_the_files_that_the_architecture_names_exist():
    names = re.findall(r"`((?:\w+/)+(?:\w+\.(?:py|pxd))?|\w+\.py)`", read_prose(DOCS / "architecture.md"))
    paths = [*ROOT.glob("kaldilat/**/*"), *ROOT.glob("tests/**/*.py"), ROOT / "kaldilat", ROOT / "setup.py"]
    known = "".join(f"{path}{'/' if path.is_dir() else ''}\n" for path in paths)
    external_name = re.compile(r"src/|feat/|.*NAME")
    assert len(names) > 25
    assert [name for name in names if f"/{name}\n" not in known and not external_name.match(name)] == []


def test_the_status_table_lists_each_command_once():
    section = (DOCS / "differences.md").read_text().partition("## Status of each program")[2]
    section = section.partition("\n## ")[0]
    rows = [line.split("|")[1:3] for line in section.splitlines() if line.startswith("| `")]
    installed, not_provided = [], []
    for names, status in rows:
        (not_provided if "Not provided" in status else installed).extend(re.findall(r"`(.*?)`", names))
    assert sorted(installed) == sorted(
        catalog.format_invocation(topic, name) for name, topic in COMMANDS.items()
    )
    assert not_provided
    assert not COMMANDS.keys() & set(not_provided)


@pytest.mark.parametrize("name", COMMANDS)
def test_the_example_in_the_help_is_accepted(name, monkeypatch, tmp_path):
    command = catalog.find_command(name)
    words = list(takewhile(lambda word: word not in ("|", ">", ">>"), shlex.split(command.example)))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(command, "function", lambda run, **values: 7)
    assert main.run_command("kaldilat", [name, *words]) == 7


@pytest.mark.parametrize("page", PAGES_WITH_EXAMPLES, ids=get_page_name)
def test_no_example_escapes_the_tests_under_another_language(page):
    for language, text in FENCED.findall(page.read_text()):
        if language not in ("sh", "console", "python", "pycon"):
            assert language in ("", "text")
            assert text.split()[0] not in {"kaldilat", *COMMANDS}


@pytest.mark.parametrize(("page", "marker"), list(list_example_runs()))
def test_examples_run_in_order_in_a_copy_of_the_demo_set(page, marker, sh, request, monkeypatch):
    fixtures = {name: request.getfixturevalue(name) for name in FIXTURES_BY_MARKER.get(marker, [])}
    if "kaldi_bin" in fixtures:
        sh.env["PATH"] += f":{fixtures['kaldi_bin']}"
    shutil.copytree(DEMO, sh.directory, dirs_exist_ok=True)
    monkeypatch.chdir(sh.directory)
    if page.name in EXAMPLE_FIXTURES:
        EXAMPLE_FIXTURES[page.name](sh)
    names = {}
    for example in parse_examples(page):
        if example.marker not in (None, marker):
            continue
        if example.language == "sh":
            run_in_shell(example, sh)
        elif example.language == "python":
            exec(example.text, names)
        else:
            run_as_doctest(example, names)


def run_in_shell(example, sh):
    # As in a user's shell, `head` may cut a pipeline short.
    options = "set -e +o pipefail" if "| head" in example.text else "set -e"
    actual_output = sh(f"{options}\n{example.text}").out
    assert example.expected_output is None or actual_output == example.expected_output, example.text


def run_as_doctest(example, names):
    test = doctest.DocTestParser().get_doctest(example.text, names, "the page", None, 0)
    report = []
    result = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(
        test, out=report.append, clear_globs=False
    )
    assert result.attempted
    assert not result.failed, "".join(report)
    names.update(test.globs)


def test_the_readmes_recipe_commands_give_a_working_scorer(sh):
    shutil.copytree(DEMO, sh.directory, dirs_exist_ok=True)
    EXAMPLE_FIXTURES["README.md"](sh)
    (setup,) = (example for example in parse_examples(ROOT / "README.md") if "path.sh" in example.text)
    run_in_shell(setup, sh)
    sh("PATH=/usr/bin:/bin local/score.sh --cmd run.pl . . .")
    assert sh.read("scoring_kaldi/best_wer").startswith("%WER 34.72 ")
    assert sh.read("stock_scorer.sh") == "# Kaldi's own\n"
