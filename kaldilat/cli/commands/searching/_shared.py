"""Options of the indexing and search commands."""

from kaldilat.cli.options import option

STRICT = option("strict", True, "Exit with status 1 if nothing succeeds; false always exits with 0.")
FRAME_SUBSAMPLING_FACTOR = option(
    "frame-subsampling-factor",
    1,
    "Input frames to each frame of the lattices; 3 for chain models.",
    minimum=1,
)
STILL_COMPLETE = "the index is complete, but less compact and slower to search"
