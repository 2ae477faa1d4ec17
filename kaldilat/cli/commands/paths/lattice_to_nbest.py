import itertools
lazy import zlib
lazy from collections.abc import Iterator

from kaldilat.algorithms.paths.nbest import compute_n_best, sample_paths
from kaldilat.algorithms.scales import Scales
from kaldilat.cli.command import kaldi_command
from kaldilat.cli.options import arguments, option
from kaldilat.cli.run import Run
from kaldilat.cli.shared_options import SCALES
from kaldilat.core.lattice import Lattice
from kaldilat.core.text import to_bytes
from kaldilat.formats.lattice import COMPACT_LATTICE, LATTICE
from kaldilat.runtime.result import require_path


@kaldi_command(example="--acoustic-scale=0.1 --n=10 ark:1.lats ark:nbest.lats")
@SCALES
@option("n", 1, "The number of paths.", minimum=1)
@option("random", False, "Sample paths at random, with zero costs, instead of taking the best.")
@option("srand", 0, "The seed for --random.")
@arguments("lattice_rspecifier lattice_wspecifier")
def command(
    run: Run,
    scales: Scales,
    n: int,
    random: bool,
    srand: int,
    lattice_rspecifier: str,
    lattice_wspecifier: str,
) -> int:
    """Write the n best paths of each lattice as linear lattices, under the keys KEY-1, KEY-2 and so on.

    The paths are distinct, but their words are so only if the lattices are determinized.
    """
    scales = scales.check_invertible()

    def process_utterance(key: str, lattice: Lattice) -> Iterator[Lattice]:
        if random:
            # Seeding by key makes the sample the same in any job and on any thread.
            paths = iter(sample_paths(lattice, n, zlib.crc32(b"%d %s" % (srand, to_bytes(key)))))
        else:
            paths = compute_n_best(scales.scale_lattice(lattice), n)
        return itertools.chain([require_path(next(paths, Lattice()))], paths)

    lattices = run.read_table(lattice_rspecifier, LATTICE)
    writer = run.open_writer(lattice_wspecifier, COMPACT_LATTICE)
    for key, paths in run.map_utterances(lattices, process_utterance):
        for rank, path in enumerate(paths, 1):
            writer.write(f"{key}-{rank}", scales.unscale_lattice(path))
    return run.finish()
