import os

from kaldilat.cli import log
from kaldilat.cli.command import kaldi_command
from kaldilat.cli.decode_dir import OVERRIDES, SCALE_OPTIONS, SEGMENTS, ScaleOptions
from kaldilat.cli.nbest_lists import group_nbest
from kaldilat.cli.options import arguments, option
from kaldilat.cli.run import Run
from kaldilat.core.errors import KaldilatError
from kaldilat.core.text import to_bytes, to_text
from kaldilat.pipelines.search import TermHit, TermSearch
from kaldilat.recipe.decode_dir.archives import list_job_archives
from kaldilat.recipe.decode_dir.context import Overrides
from kaldilat.recipe.decode_dir.directory import DecodeDir
from kaldilat.recipe.discovery import FEATURE_SHIFT
from kaldilat.tables.output_guard import LATTICES, SYMBOLS, detect_file_kind
from kaldilat.tables.specifiers import is_specifier
lazy from kaldilat.formats.json_lines import encode_json_line


@kaldi_command(example="exp/tri/decode boston 'new york'", is_tool=True)
@option("terms-file", "", "A file of terms, one on each line, or Kaldi's keywords.txt or NIST's kwlist.xml.")
@OVERRIDES
@option("word-boundary", "", "A word_boundary.int for alignment; by default the lang directory's.")
@option("lexicon", "", "A phones/align_lexicon.int, in place of the word boundaries.")
@option("nbest-lists", False, "The input is n-best lists, under the keys UTTERANCE-1, UTTERANCE-2 and so on.")
@SCALE_OPTIONS
@SEGMENTS
@option("max-silence", 0.5, "The longest pause between the words of a term, in seconds.", minimum=0)
@option("min-posterior", 0.0, "Omit hits whose posterior is below this.", minimum=0, maximum=1)
@option("format", "table", "A table with tabs and a header, or JSON lines.", choices=("table", "json"))
@arguments("decode_dir [terms...]")
def command(
    run: Run,
    terms_file: str,
    nbest_lists: bool,
    overrides: Overrides,
    scale_options: ScaleOptions,
    max_silence: float,
    min_posterior: float,
    format: str,
    decode_dir: str,
    terms: tuple[str, ...],
) -> int:
    """Find words and phrases in lattices, and print each hit's utterance, times in seconds and posterior.

    Each term is one argument, so quote phrases. No index is needed. Archives or an rspecifier can stand for
    the decode directory, and a words.txt may come before them.
    """
    if overrides.word_boundary and overrides.lexicon:
        raise KaldilatError("give one of --word-boundary and --lexicon, not both")
    words, lattices, term_arguments = _split_arguments([decode_dir, *terms])
    if words and overrides.words:
        raise KaldilatError(f"give one word table, not both {words!r} and {overrides.words!r}")
    directory = DecodeDir(lattices, overrides._replace(words=words or overrides.words), run)
    if words:
        _apply_fallbacks(directory)
    search = TermSearch(directory, [to_text(os.fsencode(term)) for term in term_arguments], terms_file)
    entries = directory.read_lattices()
    hits = search.find_hits(
        ((key, list(paths)) for key, paths in group_nbest(entries, repr(lattices[0])))
        if nbest_lists
        else ((key, [lattice]) for key, lattice in entries),
        scale_options.resolve_scales(directory),
        max_silence=max_silence,
        min_posterior=min_posterior,
    )
    columns = [name for name in TermHit._fields if name != "kwid" or search.has_ids]
    output = run.open_output("-")
    if format == "table":
        output.write(to_bytes("\t".join(columns) + "\n"))
    for hit in hits:
        output.write(_encode_json(hit, columns) if format == "json" else _encode_row(hit, columns))
    return run.finish()


def _split_arguments(names: list[str]) -> tuple[str, list[str], list[str]]:
    """Returns the word table or "", the lattices, and the terms. A shell pattern gives many archives."""
    first, second = [*names, ""][:2]
    has_words = detect_file_kind(first) == SYMBOLS or (
        not _has_lattices(first) and not os.path.isdir(first) and _is_input(second)
    )
    if has_words and not _is_input(second):
        raise KaldilatError(
            f"expected lattices after the word table {first!r}, but {second!r} does not exist"
        )
    end = has_words + 1
    # A term may equal the name of a directory, so only a name with a slash counts as one.
    while end < len(names) and _has_lattices(name := names[end]) and (os.path.isfile(name) or "/" in name):
        end += 1
    return first if has_words else "", names[has_words:end], names[end:]


def _has_lattices(name: str) -> bool:
    if os.path.isdir(name):
        return bool(list_job_archives(name))
    return is_specifier(name) or name.endswith(".scp") or detect_file_kind(name) == LATTICES


def _is_input(name: str) -> bool:
    return name == "-" or name.endswith("|") or is_specifier(name) or "*" in name or os.path.exists(name)


def _apply_fallbacks(directory: DecodeDir) -> None:
    """Assumes word-aligned lattices and the default frame shift if no model is named or discovered."""
    overrides = directory.overrides
    if directory.settings or overrides.model or overrides.word_boundary or overrides.lexicon:
        return
    if not directory.alignment.is_aligned and not directory.alignment.can_align():
        log.warning("With no model and word boundaries, times are right only for word-aligned lattices.")
        directory.alignment.is_aligned = True
    if not (directory.frame_rate.shift or directory.model.transitions):
        log.info(f"Using Kaldi's default of {FEATURE_SHIFT} seconds per frame.")
        directory.frame_rate.shift = FEATURE_SHIFT


def _encode_row(hit: TermHit, columns: list[str]) -> bytes:
    digits = 2 if (hit.start, hit.end) == (round(hit.start, 2), round(hit.end, 2)) else 3
    values = f"{hit.start:.{digits}f}", f"{hit.end:.{digits}f}", f"{hit.posterior:.4f}"
    return to_bytes("\t".join([hit.utterance, *values, hit.term, hit.kwid][: len(columns)]) + "\n")


def _encode_json(hit: TermHit, columns: list[str]) -> bytes:
    rounded = hit._replace(posterior=float(f"{hit.posterior:.6g}"))
    return encode_json_line(dict(zip(columns, rounded, strict=False)))
