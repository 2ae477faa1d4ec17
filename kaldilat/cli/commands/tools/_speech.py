"""The options that `decode` and `align` share."""

from kaldilat.cli.options import group, option, record
from kaldilat.core.errors import KaldilatError
from kaldilat.recipe.model_dir.layout import ModelOptions

MAX_JOBS = 100_000

KALDI_OPTIONS = group(
    option("graph", None, "The graph or its directory, if the model has several.", kind=str),
    option(
        "acoustic-model", None, "A model file to use alone, without fMLLR, instead of final.mdl.", kind=str
    ),
    option("mfcc-config", None, "The model's mfcc.conf, if it is not found.", kind=str),
    option("fbank-config", None, "The model's fbank.conf, if it is not found.", kind=str),
    option("pitch-config", None, "The model's pitch.conf, if it is not found.", kind=str),
    option("ivector-extractor", None, "The directory of the model's final.ie, if it is not found.", kind=str),
    option(
        "frame-subsampling-factor",
        None,
        "Input frames per output frame; 3 for most chain models.",
        kind=int,
        minimum=1,
        maximum=100,
    ),
    record("kaldi_options", ModelOptions),
)
BLANK = option(
    "blank", "", "The CTC blank's name if it is non-standard; or first or last, if it is not listed."
)
FRAME_SHIFT = option(
    "frame-shift", None, "For CTC scores: the frame shift in seconds.", kind=float, minimum=1e-3, maximum=10
)
JOB_OPTIONS = group(
    option("overwrite", False, "Replace the lattices of an earlier run in that directory."),
    option("job", "1/1", "Take this shard of the input, such as 3/8; all jobs write to one directory."),
)


def parse_job(text: str) -> tuple[int, int]:
    numbers = [int(part) if part.strip().isdecimal() and len(part) < 10 else 0 for part in text.split("/")]
    if len(numbers) != 2 or not 1 <= numbers[0] <= numbers[1] <= MAX_JOBS:
        raise KaldilatError(f"--job should be like 3/8, the third of eight jobs, not {text!r}")
    return numbers[0], numbers[1]
