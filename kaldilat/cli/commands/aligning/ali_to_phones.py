lazy from collections.abc import Sequence

from kaldilat.algorithms.paths.spans import compute_phone_spans
from kaldilat.cli.command import kaldi_command
from kaldilat.cli.options import arguments, option
from kaldilat.cli.run import Run
from kaldilat.cli.shared_options import FRAME_SHIFT
from kaldilat.core.errors import KaldilatError
from kaldilat.formats.basic import INT_ARRAY
from kaldilat.formats.ctm import format_ctm
from kaldilat.formats.pairs import INT_PAIRS
from kaldilat.formats.transition_model import read_transition_model
from kaldilat.tables.inputs import read_file


@kaldi_command(example="--write-lengths final.mdl ark:1.ali ark,t:phones.txt")
@option("per-frame", False, "Write the phone of every frame.")
@option("write-lengths", False, "Write each phone with its number of frames.")
@option("ctm-output", False, "Write a CTM file; the last argument is then a file name.")
@FRAME_SHIFT
@arguments("model_rxfilename alignments_rspecifier phones_wspecifier")
def command(
    run: Run,
    per_frame: bool,
    write_lengths: bool,
    ctm_output: bool,
    frame_shift: float,
    model_rxfilename: str,
    alignments_rspecifier: str,
    phones_wspecifier: str,
) -> int:
    """Convert alignments, which hold a transition-id for each frame, into phone ids."""
    if per_frame and write_lengths:
        raise KaldilatError("give --per-frame or --write-lengths, not both")
    model = read_file(model_rxfilename, read_transition_model)
    decimals = 3 if frame_shift < 0.01 else 2

    def format_phone_ctm(key: str, alignment: Sequence[int]) -> bytes:
        return format_ctm(
            key, compute_phone_spans(alignment, model), frame_shift, decimals, keep_silence=True
        )

    def get_phones_and_lengths(_: str, alignment: Sequence[int]) -> Sequence[int]:
        return compute_phone_spans(alignment, model).get_labels_and_lengths()

    def get_phones(_: str, alignment: Sequence[int]) -> Sequence[int]:
        phones = compute_phone_spans(alignment, model)
        return phones.get_frame_labels() if per_frame else phones.get_labels()

    alignments = run.read_table(alignments_rspecifier, INT_ARRAY)
    if ctm_output:
        run.write_lines(alignments, format_phone_ctm, phones_wspecifier)
    elif write_lengths:
        run.write_results(alignments, get_phones_and_lengths, phones_wspecifier, INT_PAIRS)
    else:
        run.write_results(alignments, get_phones, phones_wspecifier, INT_ARRAY)
    return 0
