lazy from collections.abc import Sequence

from kaldilat.cli.command import kaldi_command
from kaldilat.cli.options import arguments, option
from kaldilat.cli.run import Run
from kaldilat.core.fst import Fst
from kaldilat.formats.basic import DOUBLE, INT_ARRAY
from kaldilat.formats.fst import FST, read_fst
from kaldilat.formats.linear_fsts import read_lines_as_acceptors
from kaldilat.fst.labels import make_linear_acceptor, project
from kaldilat.tables.inputs import read_file
from kaldilat.tables.sequential import SequentialReader
lazy from kaldilat.fst.compose import LeftOperand, compose


@kaldi_command(example="ark:keywords.int ark:keywords.fsts")
@option("left-compose", "", "An FST to compose on the left of each acceptor.")
@option("right-compose", "", "An FST to compose on the right of each acceptor.")
@option("project-input", False, "After composing, keep the input labels on both sides.")
@option("project-output", False, "After composing, keep the output labels on both sides.")
@arguments("transcripts_rspecifier [costs_rspecifier] fsts_wspecifier")
def command(
    run: Run,
    left_compose: str,
    right_compose: str,
    project_input: bool,
    project_output: bool,
    transcripts_rspecifier: str,
    costs_rspecifier: str,
    fsts_wspecifier: str,
) -> int:
    """Make an acceptor with one path from each transcript of word ids, such as a keyword for kws-search.

    The optional table of costs need not list every transcript.
    """
    transcripts = run.read_table(transcripts_rspecifier, INT_ARRAY)
    if not (costs_rspecifier or left_compose or right_compose):
        return _write_acceptors(run, transcripts, fsts_wspecifier)
    costs = run.open_lookup(costs_rspecifier, DOUBLE) if costs_rspecifier else None
    left = LeftOperand(read_file(left_compose, read_fst)) if left_compose else None
    if right := read_file(right_compose, read_fst) if right_compose else None:
        right.sort_by_ilabel()

    def process_utterance(_: str, entry: tuple[Sequence[int], float]) -> Fst:
        fst = make_linear_acceptor(*entry)
        fst = compose(left, fst) if left else fst
        fst = compose(fst, right) if right else fst
        return project(fst, project_input) if project_input or project_output else fst

    entries = ((key, (words, (costs and costs.get(key)) or 0.0)) for key, words in transcripts)
    return run.write_results(entries, process_utterance, fsts_wspecifier, FST)


def _write_acceptors(run: Run, transcripts: SequentialReader[Sequence[int]], wspecifier: str) -> int:
    """Writes linear acceptors, in bulk where possible. An acceptor is its own projection."""
    writer = run.open_writer(wspecifier, FST)
    # Threads read ahead, so entries that are taken in between would come out of order.
    archive = writer.get_bulk_output(binary_only=True) if run.num_threads == 1 else None
    for key, acceptor in run.map_utterances(transcripts, lambda _, words: make_linear_acceptor(words)):
        writer.write(key, acceptor)
        if archive and (following := transcripts.read_bulk(read_lines_as_acceptors)):
            archive.write(following[0])
            run.num_done += following[1]
    return run.finish()
