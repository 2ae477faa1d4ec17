from kaldilat.algorithms.oracle.path import OraclePath, find_oracle_path, find_path_with_words
from kaldilat.algorithms.scoring.edit_distance import EditCounts
from kaldilat.cli import log
from kaldilat.cli.command import kaldi_command
from kaldilat.cli.options import arguments, option
from kaldilat.cli.run import Run
from kaldilat.cli.shared_options import WORD_SYMBOL_TABLE, parse_id_list
from kaldilat.cli.transcripts import TranscriptEcho
from kaldilat.core.errors import FormatError, KaldilatError
from kaldilat.core.lattice import Lattice
from kaldilat.formats.basic import INT, INT_VECTOR
from kaldilat.formats.lattice import COMPACT_LATTICE
from kaldilat.formats.lines import read_fields
from kaldilat.formats.source import Source
from kaldilat.runtime.result import NO_PATH, SkipUtterance
from kaldilat.tables.inputs import read_file


@kaldi_command(example="ark:1.lats ark:text.int ark,t:oracle.int ark,t:errors.txt")
@WORD_SYMBOL_TABLE
@option("wildcard-symbols", "", "Word ids, such as 1:3, to ignore in lattices and references.")
@option("wildcard-symbols-list", "", "A file of such words, one per line; needs --word-symbol-table.")
@option("write-lattices", "", "A wspecifier for the best path that has the oracle's words.", output=True)
@arguments("lattice_rspecifier reference_rspecifier words_wspecifier? [errors_wspecifier]")
def command(
    run: Run,
    word_symbol_table: str,
    wildcard_symbols: str,
    wildcard_symbols_list: str,
    write_lattices: str,
    lattice_rspecifier: str,
    reference_rspecifier: str,
    words_wspecifier: str,
    errors_wspecifier: str,
) -> int:
    """Find in each lattice the words closest to the reference, and log their error rate."""
    echo = TranscriptEcho(word_symbol_table)
    wildcards = _read_wildcards(wildcard_symbols, wildcard_symbols_list, echo)

    def process_utterance(_: str, pair: tuple[Lattice, list[int]]) -> tuple[OraclePath, Lattice]:
        lattice, reference = pair
        if (result := find_oracle_path(lattice, reference, wildcards)) is None:
            raise SkipUtterance(NO_PATH)
        return result, find_path_with_words(lattice, result.words, wildcards) if write_lattices else Lattice()

    pairs = run.join_table(
        run.read_table(lattice_rspecifier, COMPACT_LATTICE), run.open_lookup(reference_rspecifier, INT_VECTOR)
    )
    words = run.open_writer(words_wspecifier, INT_VECTOR)
    errors = run.open_writer(errors_wspecifier, INT)
    paths = run.open_writer(write_lattices, COMPACT_LATTICE)
    total, num_words = EditCounts(insertions=0, deletions=0, substitutions=0), 0
    for key, (result, path) in run.map_utterances(pairs, process_utterance):
        log.info(f"For utterance {key}, {_format_wer(result.edits, len(result.reference))}")
        errors.write(key, sum(result.edits))
        words.write(key, result.words)
        paths.write(key, path)
        echo.print_transcript(f"{key} (oracle)", result.words)
        echo.print_transcript(f"{key} (reference)", result.reference)
        total = EditCounts(*map(sum, zip(total, result.edits, strict=True)))
        num_words += len(result.reference)
    # steps/oracle_wer.sh parses this line.
    log.info(f"Overall {_format_wer(total, num_words)}")
    run.finish()
    return 0


def _format_wer(edits: EditCounts, num_words: int) -> str:
    errors = sum(edits)
    rate = f"{100 * errors / num_words:g}" if num_words else "inf" if errors else "nan"
    return (
        f"%WER {rate} [ {errors} / {num_words}, {edits.insertions} insertions, "
        f"{edits.deletions} deletions, {edits.substitutions} substitutions ]"
    )


def _read_wildcards(ids: str, list_rxfilename: str, echo: TranscriptEcho) -> list[int]:
    if not list_rxfilename:
        return parse_id_list("wildcard-symbols", ids)
    if ids:
        raise KaldilatError("give --wildcard-symbols or --wildcard-symbols-list, not both")
    if echo.symbols is None:
        raise KaldilatError("--wildcard-symbols-list needs --word-symbol-table")
    word_ids = echo.symbols.ids

    def parse_wildcards(source: Source) -> list[int]:
        wildcards = []
        for line_number, fields in read_fields(source):
            if len(fields) != 1 or fields[0] not in word_ids:
                raise FormatError(
                    f"line {line_number} is not a word of the symbol table: {' '.join(fields)[:80]!r}"
                )
            wildcards.append(word_ids[fields[0]])
        return wildcards

    return read_file(list_rxfilename, parse_wildcards)
