from kaldilat.algorithms.mbr.decode import MbrDecoding
from kaldilat.algorithms.mbr.scaled import scale_and_decode_mbr
from kaldilat.algorithms.scales import Scales
from kaldilat.cli.command import kaldi_command
from kaldilat.cli.commands.aligning._risk import finish_with_risk, unwrap_decoding
from kaldilat.cli.options import arguments, option
from kaldilat.cli.run import Run
from kaldilat.cli.shared_options import SCALES, WORD_SYMBOL_TABLE
from kaldilat.cli.transcripts import TranscriptEcho
from kaldilat.core.lattice import Lattice
from kaldilat.formats.basic import FLOAT, INT_VECTOR
from kaldilat.formats.lattice import COMPACT_LATTICE
from kaldilat.formats.pairs import FLOAT_PAIRS
from kaldilat.formats.posterior import POSTERIOR


@kaldi_command(example="--acoustic-scale=0.1 ark:1.lats ark,t:words.int '' ark:1.sau")
@SCALES
@option("one-best-times", False, "Write the times of the chosen words instead of those of every bin.")
@WORD_SYMBOL_TABLE
@arguments("lattice_rspecifier words_wspecifier? [risk_wspecifier] [sausage_wspecifier] [times_wspecifier]")
def command(
    run: Run,
    scales: Scales,
    one_best_times: bool,
    word_symbol_table: str,
    lattice_rspecifier: str,
    words_wspecifier: str,
    risk_wspecifier: str,
    sausage_wspecifier: str,
    times_wspecifier: str,
) -> int:
    """Write the transcript with the fewest expected word errors.

    The risk is that expected number. Sausages are written as posteriors, and times as pairs of frames;
    for good times, run lattice-align-words first. An empty argument disables an output.
    """

    def process_utterance(key: str, lattice: Lattice) -> MbrDecoding:
        return unwrap_decoding(key, *scale_and_decode_mbr(lattice, scales))

    lattices = run.read_table(lattice_rspecifier, COMPACT_LATTICE)
    echo = TranscriptEcho(word_symbol_table)
    transcripts = run.open_writer(words_wspecifier, INT_VECTOR)
    risks = run.open_writer(risk_wspecifier, FLOAT)
    sausages = run.open_writer(sausage_wspecifier, POSTERIOR)
    times = run.open_writer(times_wspecifier, FLOAT_PAIRS)
    total_risk, num_words = 0.0, 0
    for key, decoding in run.map_utterances(lattices, process_utterance):
        words = decoding.words
        transcripts.write(key, words)
        risks.write(key, decoding.risk)
        if sausages:
            sausages.write(key, decoding.sausage)
        if times:
            times.write(key, decoding.times if one_best_times else decoding.bin_times)
        echo.print_transcript(key, words)
        total_risk += decoding.risk
        num_words += len(words)
    return finish_with_risk(run, total_risk, num_words)
