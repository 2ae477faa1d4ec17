"""Makes data directories of other shapes from one, for the rows that read lattices."""

import itertools
import subprocess
from collections.abc import Iterator
from pathlib import Path

from egs.benchmark.rows import ALL_INPUTS
from egs.benchmark.workspace import Workspace

FRAMES_PER_HOUR = 360_000
# An hour of unpruned lattices is beyond most of Kaldi's programs.
HOUR_BEAM = 3
# What does not depend on the utterances is shared with the original.
SHARED_INPUTS = ("HCLG.fst", "G_words.fst", "big.int.arpa", "G_big.fst", "G_big.carpa")


def reshape_data(original: Workspace, shape: str, directory: Path) -> Path:
    directory.mkdir(parents=True, exist_ok=True)
    for file in original.directory.iterdir():
        is_replaced = file.name in ("text", "feats.ark") or file.name.startswith("lat.")
        is_derived = file.name in ALL_INPUTS and file.name not in SHARED_INPUTS
        if not (is_replaced or is_derived or (directory / file.name).exists()):
            (directory / file.name).symlink_to(file.resolve())
    original.prepare_inputs("lat.ark")
    prune = f"lattice-prune --acoustic-scale=0.0714 --beam={HOUR_BEAM}" if shape == "hour" else "lattice-copy"
    original.run(f"{prune} ark:lat.ark ark,t:{{out}}", "reshaped.txt", use_kaldilat=False)
    entries = (original.directory / "reshaped.txt").read_bytes().split(b"\n\n")[:-1]
    transcripts = (original.directory / "text").read_bytes().splitlines()
    entries, transcripts = SHAPES[shape](entries, transcripts)
    (directory / "text").write_bytes(b"".join(line + b"\n" for line in transcripts))
    subprocess.run(
        f"lattice-copy ark:- 'ark{',t' * (shape == 'text')}:|gzip -1 >lat.1.gz'",
        input=b"".join(entry + b"\n\n" for entry in entries),
        shell=True,
        cwd=directory,
        env=original.build_environment(use_kaldilat=False),
        stderr=subprocess.DEVNULL,
        check=True,
    )
    return directory


def _repeat_tenfold(*tables: list[bytes]) -> tuple[list[bytes], ...]:
    return tuple([b"%d-%s" % (copy, entry) for copy in range(10) for entry in table] for table in tables)


def _join_to_hour(entries: list[bytes], transcripts: list[bytes]) -> tuple[list[bytes], list[bytes]]:
    words_by_key = {line.split()[0]: line.split()[1:] for line in transcripts}
    lines, words, offset, frames = [b"hour "], [b"hour"], 0, 0
    for entry in itertools.cycle(entries):
        key, *rows = (line.split() for line in entry.splitlines())
        size = 1 + max(int(row[0]) for row in rows)
        lines += _shift_states(rows, offset, size)
        words += words_by_key[key[0]]
        offset += size
        frames += _count_frames(rows)
        if frames >= FRAMES_PER_HOUR:
            break
    return [b"\n".join([*lines, b"%d" % offset])], [b" ".join(words)]


def _shift_states(rows: list[list[bytes]], offset: int, size: int) -> Iterator[bytes]:
    """Final weights become arcs to the next utterance's start, since pruned lattices start at state 0."""
    for source, *rest in rows:
        dest, *rest = rest if len(rest) > 1 else [b"%d" % size, b"0", *rest]
        yield b" ".join([b"%d %d" % (offset + int(source), offset + int(dest)), *rest])


def _count_frames(rows: list[list[bytes]]) -> int:
    """Counts along the path that takes the first arc of each state."""
    first_rows = {row[0]: row for row in reversed(rows)}
    state, frames = b"0", 0
    while state is not None:
        row = first_rows[state]
        frames += row[-1].count(b"_") + (row[-1].count(b",") == 2 and not row[-1].endswith(b","))
        state = row[1] if len(row) > 2 else None
    return frames


SHAPES = {"text": lambda *tables: tables, "tenfold": _repeat_tenfold, "hour": _join_to_hour}
