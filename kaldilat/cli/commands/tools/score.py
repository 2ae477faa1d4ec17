import os

from kaldilat.cli import log
from kaldilat.cli.command import kaldi_command
from kaldilat.cli.options import Declarations, arguments, option, record
from kaldilat.cli.run import Run
from kaldilat.core.errors import KaldilatError
from kaldilat.pipelines.score import texts
from kaldilat.pipelines.score.details import read_speakers
from kaldilat.pipelines.score.files import ScoringOptions, format_best_line, score_into_directory
from kaldilat.pipelines.score.grid import Cell, Grid, ScoringPaths, get_default_penalties, list_weights
from kaldilat.pipelines.score.results import Scores
from kaldilat.recipe.decode_dir.archives import list_job_archives
from kaldilat.recipe.decode_dir.context import Overrides
from kaldilat.recipe.decode_dir.directory import DecodeDir
from kaldilat.recipe.decode_dir.weighting import MAX_WEIGHT, Weighting
from kaldilat.recipe.settings import is_self_contained

_STAGES = "Start at 0 (lattices), 1 (best WER); with --cer also 2 (characters) or 3 (best CER)."


def _declare_weight_option(name: str, help: str) -> Declarations:
    return option(name, None, help, kind=float, minimum=1 / MAX_WEIGHT, maximum=MAX_WEIGHT)


@kaldi_command(example="data/test/text exp/tri/decode", is_tool=True)
@_declare_weight_option("lmwt", "The only language model weight to try, in place of a range.")
@_declare_weight_option("min-lmwt", "The lowest language model weight to try; usually 7.")
@_declare_weight_option("max-lmwt", "The highest language model weight to try; usually 17.")
@_declare_weight_option("lmwt-step", "The step between weights; by default 1 if both ends are integers.")
@option("word-ins-penalty", None, "The word insertion penalties to try; usually 0.0,0.5,1.0.", kind=str)
@option(
    "decode-mbr", None, "Score the words of minimum Bayes risk; by default as the decoder did.", kind=bool
)
@option("beam", None, "With --decode-mbr, prune to this beam first; usually 6.", kind=float, minimum=0)
@option("cer", False, "Score characters as well as words.")
@option("stats", True, "Write details by utterance, speaker and word for the best weights.")
@option("stage", 0, _STAGES)
@option("lang", "", "The lang or graph directory, if not an argument; by default the one decoded with.")
@option("cmd", "run.pl", "Accepted and unused: scoring runs in one process.", used=False)
@option("iter", "final", "Accepted and unused, as in Kaldi: scoring needs no model.", used=False)
@record("scoring", ScoringOptions)
@arguments("[text_or_data_dir] [lang_or_graph_dir] decode_dir")
def command(
    run: Run,
    lmwt: float | None,
    min_lmwt: float | None,
    max_lmwt: float | None,
    lmwt_step: float | None,
    word_ins_penalty: str | None,
    decode_mbr: bool | None,
    beam: float | None,
    scoring: ScoringOptions,
    lang: str,
    text_or_data_dir: str,
    lang_or_graph_dir: str,
    decode_dir: str,
) -> int:
    """Find a decode directory's word error rate at every weight and penalty, reading each lattice once.

    With three arguments it replaces local/score.sh. It writes the files of steps/scoring/score_kaldi_wer.sh.
    """
    if not os.path.isdir(decode_dir):
        raise KaldilatError(f"{decode_dir!r} is not a directory, expected a decode directory")
    if lmwt is not None and (min_lmwt or max_lmwt or lmwt_step):
        raise KaldilatError("give --lmwt or a range with --min-lmwt, --max-lmwt and --lmwt-step, not both")
    if lang and lang_or_graph_dir:
        raise KaldilatError("give the lang directory as an argument or with --lang, not both")
    if _is_other_decode_dir(lang_or_graph_dir, decode_dir):
        raise KaldilatError(f"{lang_or_graph_dir!r} is a decode directory too; score one at a time")
    directory = DecodeDir([decode_dir], Overrides(words=lang or lang_or_graph_dir), run)
    # As a replacement for local/score.sh it keeps the stock grid, whose files the recipe may read later.
    decoded = Weighting() if lang_or_graph_dir and not directory.settings else directory.weights.decoded
    grid = Grid(
        list_weights(decoded, min_lmwt, max_lmwt, lmwt_step) if lmwt is None else [lmwt],
        get_default_penalties(decoded) if word_ins_penalty is None else word_ins_penalty,
    )
    text = texts.find_reference(directory, text_or_data_dir)
    reference = texts.read_reference(text)
    speakers = read_speakers(texts.get_reference_file(text)) if scoring.stats else None
    if scoring.stats and speakers is None and lang_or_graph_dir:
        log.warning(f"There is no utt2spk beside {text!r}, so the details will have no per_spk.")
    scoring = scoring._replace(speakers=speakers)
    mbr_beam = texts.resolve_mbr_beam(decoded, mbr=decode_mbr, beam=beam)
    for paths, scores in score_into_directory(directory, grid, reference, mbr_beam, scoring):
        run.print_text(_format_table(paths, scores))
    return 0


def _is_other_decode_dir(lang: str, decode_dir: str) -> bool:
    """A pattern such as `decode*` passes its first match as the `lang` argument."""
    if not (os.path.isdir(lang) and list_job_archives(lang)) or os.path.samefile(lang, decode_dir):
        return False
    return is_self_contained(lang) or not os.path.isfile(os.path.join(lang, "words.txt"))


def _format_table(paths: ScoringPaths, scores: Scores) -> str:
    """Returns a row for each weight and a column for each penalty."""
    grid, best = scores.grid, scores.best
    width = max(8, *(len(penalty) + 2 for penalty in grid.penalties))
    margin = max(4, *map(len, grid.weights))
    lines = [
        f"%{paths.measure.upper()} by language model weight and word insertion penalty",
        "lmwt".rjust(margin) + "".join(f"{penalty:>{width}} " for penalty in grid.penalties),
    ]
    for weight in grid.weights:
        cells = [Cell(weight, penalty) for penalty in grid.penalties]
        rates = [f"{scores.get_percent(cell):{width}.2f}{'*' if cell == best else ' '}" for cell in cells]
        lines.append(weight.rjust(margin) + "".join(rates))
    lines.append(format_best_line(paths, scores))
    if len(grid.weights) > 1 and best.weight in (grid.weights[0], grid.weights[-1]):
        advice = "a lower --min-lmwt" if best.weight == grid.weights[0] else "a higher --max-lmwt"
        lines.append(f"The best weight, {best.weight}, is on the grid's edge; try {advice}.")
    return "".join(f"{line.rstrip()}\n" for line in lines)
