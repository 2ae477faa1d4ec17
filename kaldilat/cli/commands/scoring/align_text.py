from kaldilat.algorithms.scoring.error_rate import AlignmentFormatter
from kaldilat.cli.command import kaldi_command
from kaldilat.cli.options import arguments, option
from kaldilat.cli.run import Run
from kaldilat.core.errors import KaldilatError
from kaldilat.core.text import to_bytes, to_text
from kaldilat.formats.basic import TEXT_LINE
from kaldilat.formats.codec import Codec
from kaldilat.pipelines.score.reading import read_transcripts

_PAIRS: Codec[bytes] = Codec("alignment", TEXT_LINE.read, lambda pairs, _binary: pairs + b"\n")


@kaldi_command(example="ark:data/test/text ark:hyp.txt ark,t:pairs.txt", threads=False)
@option("special-symbol", "<eps>", "Paired with an inserted or deleted word; no text may contain it.")
@option("separator", ";", "Separates pairs. It is every third token, so texts may contain it.")
@arguments("text1_rspecifier text2_rspecifier alignment_wspecifier")
def command(
    run: Run,
    special_symbol: str,
    separator: str,
    text1_rspecifier: str,
    text2_rspecifier: str,
    alignment_wspecifier: str,
) -> int:
    """Align the words of two texts by minimum edit distance, as in `key a a ; b <eps> ; c d`."""
    symbols = _parse_token("special-symbol", special_symbol), _parse_token("separator", separator)
    first = read_transcripts(text1_rspecifier, allow_repeats=True)
    second = read_transcripts(text2_rspecifier, first)
    formatter = AlignmentFormatter(first, second, *symbols)
    missing = set(first.find_missing_lines(second))
    writer = run.open_writer(alignment_wspecifier, _PAIRS)
    archive = writer.get_bulk_output()
    for line in range(len(first)):
        key = first.get_key(line)
        if line in missing:
            run.skip_utterance(to_text(key), f"it is not in {text2_rspecifier!r}")
            continue
        try:
            pairs = formatter.format_line(line)
        except KaldilatError as error:
            raise error.with_context(f"utterance {to_text(key)}") from None
        if archive:
            archive.write(b"%s %s\n" % (key, pairs))
        else:
            writer.write(to_text(key), pairs)
        run.num_done += 1
    return run.finish()


def _parse_token(name: str, value: str) -> bytes:
    token = to_bytes(value)
    if token.split() != [token]:
        raise KaldilatError(f"--{name} must be one word, not {value!r}")
    return token
