lazy from collections.abc import Iterable

from kaldilat.algorithms.mbr import scaled as mbr
from kaldilat.algorithms.mbr.decode import MbrDecoding
from kaldilat.algorithms.scales import Scales
from kaldilat.cli import log
from kaldilat.cli.command import kaldi_command
from kaldilat.cli.commands.aligning._risk import finish_with_risk, unwrap_decoding
from kaldilat.cli.options import arguments, option
from kaldilat.cli.run import Run
from kaldilat.cli.shared_options import FRAME_SHIFT, SCALES_WITH_INVERSE
from kaldilat.core.lattice import Lattice
from kaldilat.formats.ctm import MAX_DECIMALS, format_confidence_ctm
from kaldilat.formats.lattice import COMPACT_LATTICE
lazy from kaldilat.formats.basic import INT_VECTOR
lazy from kaldilat.formats.pairs import FLOAT_PAIRS

type Job = tuple[Lattice, list[int] | None]


@kaldi_command(example="--acoustic-scale=0.1 ark:aligned.lats 1.ctm")
@SCALES_WITH_INVERSE
@option("decode-mbr", True, "Improve the words by minimum Bayes risk decoding; false only scores them.")
@option("print-silence", False, "Also write the bins between words, as word 0.")
@FRAME_SHIFT
@option("confidence-digits", 2, "Decimals in confidences and times.", minimum=0, maximum=MAX_DECIMALS)
@option("round-ends", False, "Round end times instead of durations, so that rounding cannot overlap words.")
@arguments("lattice_rspecifier [words_rspecifier] [times_rspecifier] ctm_wxfilename")
def command(
    run: Run,
    scales: Scales,
    decode_mbr: bool,
    print_silence: bool,
    frame_shift: float,
    confidence_digits: int,
    round_ends: bool,
    lattice_rspecifier: str,
    words_rspecifier: str,
    times_rspecifier: str,
    ctm_wxfilename: str,
) -> int:
    """Write word-aligned lattices as a CTM file: utterance, 1, start, duration, word id, confidence.

    Decoding starts from the table of words, or else from the best path. As in Kaldi, a table of times only
    selects utterances: the times that are written come from the lattice.
    """

    def process_utterance(key: str, job: Job) -> MbrDecoding:
        result = mbr.scale_and_decode_mbr(
            job[0], scales, job[1], improve=decode_mbr, keep_empty_bins=print_silence
        )
        return unwrap_decoding(key, *result)

    jobs = _read_jobs(run, lattice_rspecifier, words_rspecifier, times_rspecifier)
    output = run.open_output(ctm_wxfilename)
    total_risk, num_words = 0.0, 0
    for key, decoding in run.map_utterances(jobs, process_utterance):
        words, confidences = decoding.words, decoding.confidences
        output.write(
            format_confidence_ctm(
                key, words, decoding.times, confidences, frame_shift, confidence_digits, round_ends
            )
        )
        mean = sum(confidences) / len(words) if words else 0
        log.info(f"For utterance {key}, Bayes Risk {decoding.risk:g}, avg. confidence per-word {mean:g}")
        total_risk += decoding.risk
        num_words += len(words)
    return finish_with_risk(run, total_risk, num_words)


def _read_jobs(run: Run, lattices: str, words: str, times: str) -> Iterable[tuple[str, Job]]:
    entries: Iterable[tuple[str, Lattice]] = run.read_table(lattices, COMPACT_LATTICE)
    if not words:
        return ((key, (lattice, None)) for key, lattice in entries)
    if times:
        entries = (
            (key, pair[0]) for key, pair in run.join_table(entries, run.open_lookup(times, FLOAT_PAIRS))
        )
    return run.join_table(entries, run.open_lookup(words, INT_VECTOR))
