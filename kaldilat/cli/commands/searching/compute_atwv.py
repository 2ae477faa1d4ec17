import math
lazy from collections.abc import Iterator, Sequence

from kaldilat.cli import log
from kaldilat.cli.command import kaldi_command
from kaldilat.cli.options import arguments, option
from kaldilat.cli.run import Run
from kaldilat.core.errors import KaldilatError
from kaldilat.core.stdlib import partial
from kaldilat.core.text import to_bytes
from kaldilat.formats.kws_hits import HIT, read_following_hits
from kaldilat.kws.term_value import Instance, Matching
from kaldilat.tables.outputs import print_text
from kaldilat.tables.sequential import SequentialReader

CSV_HEADER = (
    "language,file,channel,termid,term,ref_bt,ref_et,sys_bt,sys_et,sys_score,sys_decision,alignment\n"
)
# As in Kaldi, the decisions in the CSV file do not follow --score-threshold.
CSV_THRESHOLD = 0.5


@kaldi_command(example="32485.4 ark:references ark:detections alignment.csv", threads=False)
@option("cost-fa", 0.1, "The cost of a false alarm, relative to --value-corr.")
@option("frames-per-sec", 100, "The frame rate, for the times in the CSV file.", minimum=1)
@option("max-distance", 50, "The maximum frames between the midpoints of a detection and its reference.")
@option(
    "prior-kw-probability",
    0.0001,
    "The prior probability of a keyword in one trial; a lower one weights false alarms more.",
    minimum=0,
    maximum=1,
)
@option("score-threshold", 0.5, "The lowest score that ATWV accepts.")
@option("sweep-step", 0.05, "The step between the thresholds that MTWV and OTWV try.")
@option("value-corr", 1.0, "The value of a correct detection, relative to --cost-fa.")
@arguments("num_trials references_rspecifier detections_rspecifier [csv_wxfilename]")
def command(
    run: Run,
    cost_fa: float,
    frames_per_sec: int,
    max_distance: int,
    prior_kw_probability: float,
    score_threshold: float,
    sweep_step: float,
    value_corr: float,
    num_trials: str,
    references_rspecifier: str,
    detections_rspecifier: str,
    csv_wxfilename: str,
) -> int:
    """Print the actual, supreme, maximum and optimum term-weighted values of a keyword search.

    The number of trials is the seconds of audio. Each line of both tables is a keyword, an
    utterance id, start and end frames, and a score. Scores are probabilities, whereas kws-search
    writes their negated logarithms. The CSV file lists the matches as NIST's F4DE does.
    """
    trials = _parse_trials(num_trials)
    if 0 in (value_corr, prior_kw_probability):
        raise KaldilatError("--value-corr and --prior-kw-probability cannot be zero")
    references, detections = (
        run.read_table(references_rspecifier, HIT),
        run.read_table(detections_rspecifier, HIT),
    )
    matching = Matching(_read_hit_batches(references), _read_hit_batches(detections), max_distance)
    log.info(f"Read {matching.num_detections} detections and {matching.num_references} references.")
    if not matching.num_references:
        log.warning(f"There are no references in {references.file.name}, so the values mean nothing.")
    beta = cost_fa / value_corr * (1 / prior_kw_probability - 1)
    values = matching.compute_values(trials, beta, score_threshold, sweep_step)
    if csv_wxfilename:
        output = run.open_output(csv_wxfilename)
        output.write(to_bytes(CSV_HEADER))
        for reference, detection in matching.iterate_pairs():
            output.write(to_bytes(_format_csv_line(reference, detection, frames_per_sec)))
    # Scripts match Kaldi's spelling.
    names = ("ATWV", "STWV", "MTWV", "MTWV threshold", "OTWV")
    print_text(
        "".join(f"aproximate {name} = {value:.4f}\n" for name, value in zip(names, values, strict=True))
    )
    return 0


def _read_hit_batches(table: SequentialReader[Sequence[float]]) -> Iterator[tuple[str, Sequence[float]]]:
    for keyword, fields in table:
        yield keyword, fields
        if batch := table.read_bulk(partial(read_following_hits, keyword=keyword)):
            yield keyword, batch


def _parse_trials(text: str) -> float:
    try:
        trials = float(text)
    except ValueError:
        trials = math.nan
    if not 0 < trials < math.inf:
        raise KaldilatError(f"the number of trials is {text!r}, and must be a positive number")
    return trials


def _format_csv_line(reference: Instance | None, detection: Instance | None, frame_rate: int) -> str:
    def format_times(instance: Instance | None) -> str:
        return f"{instance.start / frame_rate:g},{instance.end / frame_rate:g}" if instance else ","

    instance = reference or detection
    assert instance
    is_accepted = detection is not None and detection.score >= CSV_THRESHOLD
    decision = f"{detection.score:g},{'YES' if is_accepted else 'NO'}" if detection else ","
    label = ("CORR" if is_accepted else "MISS") if reference else "FA" if is_accepted else "CORR!DET"
    name = instance.keyword
    name = '"' + name.replace('"', '""') + '"' if {",", '"'} & set(name) else name
    times = f"{format_times(reference)},{format_times(detection)}"
    return f",{instance.utterance},1,{name},{name},{times},{decision},{label}\n"
