from kaldilat.algorithms.cost_transforms import scale
from kaldilat.algorithms.scales import Scales
from kaldilat.cli.command import kaldi_command
from kaldilat.cli.options import arguments, option
from kaldilat.cli.run import Run
from kaldilat.cli.shared_options import SCALES_WITH_INVERSE, WRITE_COMPACT
from kaldilat.core.lattice import Lattice
from kaldilat.formats.lattice import get_lattice_codec


@kaldi_command(example="--inv-acoustic-scale=12 ark:1.lats ark:scaled.lats")
@SCALES_WITH_INVERSE
@option("acoustic2lm-scale", 0.0, "Add this multiple of the old acoustic cost to the graph cost.")
@option("lm2acoustic-scale", 0.0, "Add this multiple of the old graph cost to the acoustic cost.")
@WRITE_COMPACT
@arguments("lattice_rspecifier lattice_wspecifier")
def command(
    run: Run,
    scales: Scales,
    acoustic2lm_scale: float,
    lm2acoustic_scale: float,
    write_compact: bool,
    lattice_rspecifier: str,
    lattice_wspecifier: str,
) -> int:
    """Multiply the graph and acoustic costs. The output stays scaled."""

    def process_utterance(_: str, lattice: Lattice) -> Lattice:
        return scale(lattice, scales.lm, scales.acoustic, acoustic2lm_scale, lm2acoustic_scale)

    codec = get_lattice_codec(write_compact)
    return run.map_table(lattice_rspecifier, lattice_wspecifier, codec, process_utterance)
