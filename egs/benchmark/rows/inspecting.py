"""Summaries and conversions, against the Kaldi programs that do the nearest job."""

import math
from collections.abc import Iterator
from pathlib import Path

from egs.benchmark.compare import count_matches
from egs.benchmark.row import Agreement, Row

INPUTS = {"top_sorted.ark": "lattice-prune --beam=1e6 ark:lat.ark ark:{out}"}

# The word, the two costs and the frames of an arc or a final weight.
ArcFields = tuple[str, float, float, int]


def compare_depths(actual: Path, expected: Path) -> Agreement:
    rows = [line.split(b"\t") for line in actual.read_bytes().splitlines()[1:]]
    return count_matches(
        rows,
        map(bytes.split, expected.read_bytes().splitlines()),
        lambda row, expected_row: (
            row[0] == expected_row[0] and math.isclose(float(row[5]), float(expected_row[1]), rel_tol=1e-5)
        ),
    )


def compare_slf_links(actual: Path, expected: Path) -> Agreement:
    """Compares each lattice's SLF links against its lines of Kaldi's text, which must be sorted."""

    def is_same_arc(link: ArcFields, arc: ArcFields) -> bool:
        same_costs = all(math.isclose(link[index], arc[index], rel_tol=1e-5) for index in (1, 2))
        return same_costs and (link[0], link[3]) == (arc[0], arc[3])

    words = dict(line.split()[::-1] for line in (actual.parent / "words.txt").read_text().splitlines())
    return count_matches(
        map(_parse_slf_links, actual.read_text().strip().split("\n\n")),
        (
            _parse_text_arcs(entry, words | {"0": "!NULL"})
            for entry in expected.read_text().strip().split("\n\n")
        ),
        lambda links, arcs: (result := count_matches(links, arcs, is_same_arc)).same == result.total,
    )


def _parse_slf_links(entry: str) -> Iterator[ArcFields]:
    frames = {}
    for line in entry.splitlines():
        fields = dict(field.split("=", 1) for field in line.split())
        if "I" in fields:
            frames[fields["I"]] = round(100 * float(fields["t"]))
        elif "J" in fields:
            length = frames[fields["E"]] - frames[fields["S"]]
            yield fields["W"].removeprefix("\\"), -float(fields["l"]), -float(fields["a"]), length


def _parse_text_arcs(entry: str, words: dict[str, str]) -> Iterator[ArcFields]:
    """Final weights come last, as in SLF."""
    lines = [line.split() if "," in line else [*line.split(), "0,0,"] for line in entry.splitlines()[1:]]
    for fields in sorted(lines, key=lambda fields: len(fields) == 2):
        graph, acoustic, ids = fields[-1].split(",")
        word = words[fields[2] if len(fields) == 4 else "0"]
        yield word, float(graph), float(acoustic), ids.count("_") + bool(ids)


ROWS = [
    Row(
        "kaldilat info --per-utterance ark:lat.ark >{out}",
        compare_depths,
        kaldi_command="lattice-depth ark:lat.ark ark,t:{out}",
    ),
    # Kaldi's way to SLF starts with this copy, and goes on through two Perl scripts.
    Row(
        "kaldilat convert --to=slf --word-symbol-table=words.txt --frame-shift=0.01 ark:top_sorted.ark {out}",
        compare_slf_links,
        variant="to SLF",
        kaldi_command="lattice-copy ark:top_sorted.ark ark,t:{out}",
    ),
]
