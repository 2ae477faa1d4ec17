from kaldilat.cli import log
from kaldilat.cli.command import kaldi_command
from kaldilat.cli.commands.searching._shared import FRAME_SUBSAMPLING_FACTOR, STILL_COMPLETE, STRICT
from kaldilat.cli.options import arguments, option
from kaldilat.cli.run import Run
from kaldilat.core.errors import CycleError
from kaldilat.core.lattice import Lattice
from kaldilat.core.topology import trim
from kaldilat.formats.basic import INT
from kaldilat.formats.kws_index import INDEX
from kaldilat.formats.lattice import COMPACT_LATTICE
from kaldilat.kws.index import Index
from kaldilat.kws.indexing import MAX_STATES_SCALE, compute_state_limit, index_lattice
from kaldilat.runtime.result import SkipUtterance, require_path


@kaldi_command(example="ark:utt.map ark:aligned.lats ark:1.idx")
@option("allow-partial", True, "At the state limit, keep the partially optimized index.")
@FRAME_SUBSAMPLING_FACTOR
@option(
    "max-silence-frames",
    50,
    "The longest pause between the words of a hit, in input frames; 0 or less allows none.",
)
@option(
    "max-states-scale",
    MAX_STATES_SCALE,
    "Stop optimizing at this many times the lattice's states; negative never stops.",
)
@STRICT
@arguments("utterance_ids_rspecifier lattice_rspecifier index_wspecifier")
def command(
    run: Run,
    allow_partial: bool,
    frame_subsampling_factor: int,
    max_silence_frames: int,
    max_states_scale: float,
    strict: bool,
    utterance_ids_rspecifier: str,
    lattice_rspecifier: str,
    index_wspecifier: str,
) -> int:
    """Index every word sequence in each lattice, with its posterior and times.

    The lattices must be word-aligned and scaled. The first table maps each utterance to an id, from 1.
    """
    max_silence = int(0.5 + max_silence_frames / frame_subsampling_factor)

    def process_utterance(key: str, entry: tuple[Lattice, int]) -> Index:
        lattice, utterance = entry
        max_states = compute_state_limit(lattice, max_states_scale)
        lattice = require_path(trim(lattice))
        try:
            index, reached_limit = index_lattice(lattice, utterance, max_silence, max_states, allow_partial)
        except CycleError as error:
            raise SkipUtterance(str(error)) from None
        if reached_limit:
            limit = f"--max-states-scale={max_states_scale:g} ({max_states} states)"
            log.warning(f"Utterance {key} reached {limit}: {STILL_COMPLETE}.")
        return index

    utterance_ids = run.open_lookup(utterance_ids_rspecifier, INT)
    lattices = run.read_table(lattice_rspecifier, COMPACT_LATTICE)
    status = run.write_results(
        run.join_table(lattices, utterance_ids), process_utterance, index_wspecifier, INDEX
    )
    return status if strict else 0
