"""Options and the utterance loop of the sequence-training commands."""

from kaldilat.algorithms.probabilities.sequence_training import (
    AccuracyPosteriors,
    FrameUnits,
    compute_accuracy_posteriors,
)
from kaldilat.algorithms.scales import Scales
from kaldilat.cli import log
from kaldilat.cli.options import arguments, group, option, record
from kaldilat.cli.run import Run
from kaldilat.cli.shared_options import POSTERIOR_SCALES, parse_id_list
from kaldilat.core.lattice import Lattice
from kaldilat.core.stdlib import NamedTuple
from kaldilat.core.topology import trim
from kaldilat.formats.basic import INT_VECTOR
from kaldilat.formats.lattice import LATTICE
from kaldilat.formats.posterior import POSTERIOR
from kaldilat.formats.transition_model import read_transition_model
from kaldilat.runtime.result import require_path
from kaldilat.tables.inputs import read_file


class AccuracyOptions(NamedTuple):
    scales: Scales
    silence_phones: str
    one_silence_class: bool
    model_rxfilename: str
    alignment_rspecifier: str
    lattice_rspecifier: str
    posterior_wspecifier: str


SILENCE_PHONES = option("silence-phones", "", "The ids of the silence phones, such as 1:2:3.")
ACCURACY_OPTIONS = group(
    POSTERIOR_SCALES,
    SILENCE_PHONES,
    option("one-silence-class", False, "Count any silence phone as correct in reference silence."),
    arguments("model_rxfilename alignment_rspecifier lattice_rspecifier posterior_wspecifier"),
    record("options", AccuracyOptions),
)


def read_units(model_rxfilename: str, silence_phones: str, by_pdf: bool) -> FrameUnits:
    phones = parse_id_list("silence-phones", silence_phones)
    model = read_file(model_rxfilename, read_transition_model)
    if not phones:
        log.warning("There are no --silence-phones, so silence is scored as any other phone.")
    elif unknown := [phone for phone in phones if phone not in model.topology]:
        log.warning(f"--silence-phones has {unknown[0]}, which is not a phone of the model.")
    return FrameUnits(model, phones, by_pdf)


def write_accuracy_posteriors(run: Run, options: AccuracyOptions, by_pdf: bool) -> int:
    units = read_units(options.model_rxfilename, options.silence_phones, by_pdf)

    def process_utterance(_: str, pair: tuple[Lattice, list[int]]) -> AccuracyPosteriors:
        lattice = options.scales.scale_lattice(require_path(trim(pair[0])))
        return compute_accuracy_posteriors(lattice, pair[1], units, options.one_silence_class)

    lattices = run.read_table(options.lattice_rspecifier, LATTICE)
    pairs = run.join_table(lattices, run.open_lookup(options.alignment_rspecifier, INT_VECTOR))
    writer = run.open_writer(options.posterior_wspecifier, POSTERIOR)
    frames, total = 0, 0.0
    for key, (posterior, accuracy) in run.map_utterances(pairs, process_utterance):
        log.verbose(2, f"Utterance {key} has expected accuracy {accuracy:g} over {len(posterior)} frames.")
        writer.write(key, posterior)
        frames += len(posterior)
        total += accuracy
    # steps/train_mpe.sh and steps/train_smbr.sh parse this line.
    log.info(f"Overall average frame-accuracy is {total / max(frames, 1):g} over {frames} frames.")
    return run.finish()
