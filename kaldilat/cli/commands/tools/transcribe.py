from kaldilat.cli import log
from kaldilat.cli.command import kaldi_command
from kaldilat.cli.decode_dir import LMWT, OVERRIDES, PENALTY, SEGMENTS, split_output
from kaldilat.cli.options import arguments, option
from kaldilat.cli.run import Run
from kaldilat.pipelines.score.decoding_rule import create_transcriber, read_scored_rule
from kaldilat.pipelines.transcribe.files import FORMATS, infer_format, write_transcripts
from kaldilat.recipe.decode_dir.context import Overrides
from kaldilat.recipe.decode_dir.directory import DecodeDir


@kaldi_command(example="exp/chain/tdnn/decode_test test.ctm", is_tool=True)
@option("format", "", "The format; by default that of the output's extension, or text.", choices=FORMATS)
@OVERRIDES
@LMWT
@PENALTY
@option("decode-mbr", None, "Use minimum Bayes risk decoding; by default as scored or decoded.", kind=bool)
@option("beam", None, "The pruning beam; usually 6 for MBR and 5 for confidences.", kind=float, minimum=0)
@SEGMENTS
@option("only", "", "Transcribe only this utterance or recording.")
@arguments("decode_dir... [output]")
def command(
    run: Run,
    format: str,
    overrides: Overrides,
    lmwt: float | None,
    word_ins_penalty: float | None,
    decode_mbr: bool | None,
    beam: float | None,
    only: str,
    decode_dir: tuple[str, ...],
    output: str,
) -> int:
    """Write a decode directory's words as text, or with times as CTM, JSON lines, subtitles or a TextGrid.

    Archives or an rspecifier can stand for the directory. Subtitles of several recordings go in a directory.
    """
    decode_dir, output = split_output(decode_dir, output)
    format = format or infer_format(output)
    directory = DecodeDir(decode_dir, overrides, run)
    weighting = directory.weights.resolve_weighting(lmwt=lmwt, penalty=word_ins_penalty)
    scored_rule = read_scored_rule(directory) if lmwt is None else None
    transcriber = create_transcriber(directory, weighting, scored_rule, mbr=decode_mbr, beam=beam, only=only)
    write_transcripts(transcriber, output, format)
    status = run.finish()
    if transcriber.is_mostly_unaligned:
        log.error("half or more of the utterances did not align; do --model and --lang match the lattices?")
        return 1
    return status
