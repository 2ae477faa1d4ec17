"""Writes the reports on the best cell: by utterance, speaker and word, and the confidence interval."""

import functools
import itertools
import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from kaldilat.algorithms.scoring.bootstrap import Bootstrap
from kaldilat.algorithms.scoring.edit_distance import align_word_sequences
from kaldilat.core.text import to_bytes
from kaldilat.formats.segments import read_utt2spk
from kaldilat.pipelines.score.grid import ScoringPaths
from kaldilat.pipelines.score.reading import parse_transcripts
from kaldilat.pipelines.score.results import Scores, compute_error_rate
from kaldilat.pipelines.score.texts import split_transcripts
from kaldilat.runtime.reporter import warn
from kaldilat.tables.inputs import read_file
from kaldilat.tables.output_group import OutputGroup

GAP = "***"
EDIT_NAMES = {"C": "correct", "S": "substitution", "I": "insertion", "D": "deletion"}
SPEAKER_COLUMNS = ("#SENT", "#WORD", "Corr", "Sub", "Ins", "Del", "Err", "S.Err")
MIN_SPEAKER_WIDTH = 15
MAX_WORD_WIDTH = 16

_UNPRINTABLE = bytes([*range(32), *range(127, 256)])


class Edit(NamedTuple):
    kind: str
    reference: str
    hypothesis: str


def read_speakers(text_path: str) -> dict[str, str] | None:
    """Reads the utt2spk beside `text_path`, if there is one. `text_path` is empty for a pipe."""
    if not (text_path and os.path.exists(path := os.path.join(os.path.dirname(text_path), "utt2spk"))):
        return None
    return read_file(path, read_utt2spk)


def write_details(paths: ScoringPaths, scores: Scores, speakers: Mapping[str, str] | None) -> None:
    best = scores.best
    reference, hypotheses = scores.reference, scores.hypotheses(best)
    rate = compute_error_rate(parse_transcripts(reference, repr(paths.reference)), hypotheses)
    aligned = dict(_align_transcripts(split_transcripts(reference), split_transcripts(hypotheses)))
    totals = Counter(itertools.chain.from_iterable(aligned.values()))
    columns = {edit: _center_fields(edit) for edit in totals}
    kinds = {key: "".join([edit.kind for edit in edits]) for key, edits in aligned.items()}
    per_utterance = (
        format_utterance(key, [columns[edit] for edit in edits], kinds[key]) for key, edits in aligned.items()
    )
    reports = {
        "lmwt": f"{best.weight}\n",
        "wip": f"{best.penalty}\n",
        "per_utt": "".join(per_utterance),
        "ops": format_edits(totals),
        f"{paths.measure}_bootci": Bootstrap()
        .compute_interval(rate.sentence_errors, rate.sentence_lengths)
        .format_report(),
    }
    if speakers is not None:
        if unknown := [key for key in kinds if key not in speakers]:
            warn(f"the utt2spk lacks {len(unknown)} utterances, such as {unknown[0]}; their speaker is blank")
        reports["per_spk"] = format_speakers(kinds, speakers)
    with OutputGroup() as output_group:
        for name, text in reports.items():
            output_group.write(f"{paths.details}/{name}", to_bytes(text))


def format_utterance(key: str, columns: list[Edit], kinds: str) -> str:
    """Formats three rows with a column for each edit, and then the counts."""
    ops, reference, hypothesis = ("  ".join([column[row] for column in columns]) for row in range(3))
    counts = " ".join([str(kinds.count(kind)) for kind in EDIT_NAMES])
    return f"{key} ref  {reference}\n{key} hyp  {hypothesis}\n{key} op   {ops}\n{key} #csid {counts}\n"


def format_speakers(kinds: Mapping[str, str], speakers: Mapping[str, str]) -> str:
    """Formats the per_spk table. `kinds` has each utterance's edit operations, as in `CCSI`."""
    sentences = defaultdict(list)
    for key, sentence in kinds.items():
        sentences[speakers.get(key, "")].append(sentence)
    groups = [(name, sentences[name]) for name in sorted(sentences, key=to_bytes)]
    rows = [("SPEAKER", "id", list(SPEAKER_COLUMNS))]
    for name, group in [*groups, ("SUM", list(kinds.values()))]:
        rows += [(name, label, values) for label, values in _compute_speaker_rows(group)]
    width = max([MIN_SPEAKER_WIDTH, *map(len, speakers.values())])
    return "".join(
        f"{name:{width}} {label:3} {' '.join(value.rjust(10) for value in values)}\n"
        for name, label, values in rows
    )


def format_edits(totals: Mapping[Edit, int]) -> str:
    """Formats each kind of edit, the most frequent first."""
    max_length = max((len(word) for edit in totals for word in (edit.reference, edit.hypothesis)), default=0)
    width, num_digits = min(max_length, MAX_WORD_WIDTH), len(str(max(totals.values(), default=0)))
    lines = {
        edit: f"{EDIT_NAMES[edit.kind]:14}{edit.reference:>{width}}    {edit.hypothesis:>{width}}    "
        f"{count:{num_digits}}\n"
        for edit, count in totals.items()
    }

    def get_sort_key(edit: Edit) -> tuple[str, int, list[bytes], bytes]:
        # The stock order is that of `sort -i` in the C locale, which compares words by their ASCII alone.
        words = [to_bytes(word).translate(None, _UNPRINTABLE) for word in (edit.reference, edit.hypothesis)]
        return EDIT_NAMES[edit.kind], -totals[edit], words, to_bytes(lines[edit])

    return "".join(lines[edit] for edit in sorted(totals, key=get_sort_key))


def _align_transcripts(
    references: Mapping[str, list[str]], hypotheses: Mapping[str, list[str]]
) -> Iterator[tuple[str, list[Edit]]]:
    make_edit = functools.cache(_make_edit)
    for key, words in references.items():
        if key in hypotheses:
            yield key, list(itertools.starmap(make_edit, align_word_sequences(words, hypotheses[key])))


def _make_edit(reference: str | None, hypothesis: str | None) -> Edit:
    kind = (
        "I" if reference is None else "D" if hypothesis is None else "C" if reference == hypothesis else "S"
    )
    return Edit(kind, reference or GAP, hypothesis or GAP)


def _center_fields(edit: Edit) -> Edit:
    """Centres each field of `edit` in a common width, with any odd padding on the left."""
    width = max(len(edit.reference), len(edit.hypothesis))
    return Edit(*[(field + " " * ((width - len(field)) // 2)).rjust(width) for field in edit])


def _compute_speaker_rows(sentences: list[str]) -> Iterator[tuple[str, list[str]]]:
    """Yields the counts, and if there are words the percentages."""
    edits = "".join(sentences)
    words = len(edits) - edits.count("I")
    counts = [*map(edits.count, EDIT_NAMES), len(edits) - edits.count("C")]
    num_sentence_errors = sum(bool(sentence.strip("C")) for sentence in sentences)
    sizes = [str(len(sentences)), str(words)]
    yield "raw", [*sizes, *map(str, counts), str(num_sentence_errors)]
    if words:
        percentages = [*(100 * count / words for count in counts), 100 * num_sentence_errors / len(sentences)]
        yield "sys", [*sizes, *(f"{percentage:.2f}" for percentage in percentages)]
