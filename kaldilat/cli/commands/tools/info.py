from kaldilat.algorithms.inspecting.summary import summarize_lattice
from kaldilat.cli import log
from kaldilat.cli.command import kaldi_command
from kaldilat.cli.commands.tools._report import TABLE_HEADER, Report, format_table_row
from kaldilat.cli.log import ERROR_STATUS
from kaldilat.cli.options import arguments, option
from kaldilat.cli.run import Run
from kaldilat.core.text import to_bytes
from kaldilat.recipe.decode_dir.context import Overrides
from kaldilat.recipe.decode_dir.directory import DecodeDir


@kaldi_command(example="exp/tri/decode/lat.1.gz", is_tool=True)
@option("per-utterance", False, "Print a tab-separated row for each lattice instead of the summary.")
@arguments("lattices...")
def command(run: Run, per_utterance: bool, lattices: tuple[str, ...]) -> int:
    """Summarise the kind, size, depth and defects of lattices.

    Each argument is an archive, a decode directory or an rspecifier. After a read error it continues with
    the next archive, and fails at the end. It also says whether the lattices are sorted or deterministic.
    """
    directory = DecodeDir(lattices, Overrides(), run)
    output = run.open_output("-")
    report = Report(len(directory.archives.rspecifiers))
    if per_utterance:
        output.write(to_bytes(TABLE_HEADER))
    directory.archives.on_read_error = report.read_errors.append
    entries = directory.read_lattices(unique=False)
    for key, summary in directory.map_utterances(entries, lambda _, lattice: summarize_lattice(lattice)):
        report.add_lattice(key, summary)
        if per_utterance:
            output.write(to_bytes(format_table_row(key, summary)))
    if not per_utterance:
        output.write(to_bytes(report.format_text()))
    for message in report.read_errors:
        log.error(message)
    return ERROR_STATUS if report.read_errors else int(not run.num_done)
