from kaldilat.cli import log
from kaldilat.cli.command import kaldi_command
from kaldilat.cli.decode_dir import LMWT, OVERRIDES, PENALTY, SEGMENTS
from kaldilat.cli.options import Declarations, arguments, option, record
from kaldilat.cli.run import Run
from kaldilat.core.errors import KaldilatError
from kaldilat.neural_lm.options import MAX_TOKENS, MIN_TOKENS, NeuralSearchOptions
from kaldilat.pipelines.rescore.operation import MIN_WEIGHT, RescoreOptions, RescoreResult, rescore_directory
from kaldilat.pipelines.rescore.rescorers import NeuralOptions
from kaldilat.pipelines.score import texts
from kaldilat.recipe.decode_dir.context import Overrides
from kaldilat.recipe.decode_dir.directory import DecodeDir

_SEARCH = NeuralSearchOptions()


def _declare_neural_option(name: str, default: float | str, help: str, minimum: float = 0) -> Declarations:
    """The value is None unless it is set, so that an n-gram model can reject it."""
    return option(name, None, f"{help}; by default {default}.", kind=type(default), minimum=minimum)


@kaldi_command(example="exp/tri/decode --lm big.arpa.gz --out exp/tri/decode_big", is_tool=True)
@option("lm", "", "The new model: an ARPA, const-ARPA or FST file, or a Hugging Face name or directory.")
@option("out", "", "The decode directory to write.")
@option("overwrite", False, "Replace the lattices of an earlier run in that directory.")
@option("text", "", "References, or their data directory, on which to tune the weights that are not set.")
@option(
    "lm-scale",
    None,
    f"The new model's interpolation weight; by default 1 for n-grams, or else {_SEARCH.lm_scale:g}.",
    kind=float,
    minimum=MIN_WEIGHT,
    maximum=1,
)
@LMWT
@PENALTY
@option("old-lm", "", "The model whose costs the lattices hold, or none; by default it is discovered.")
@option("check-old-lm", True, "Stop if the graph costs do not match --old-lm; with false, only warn.")
@option("lm-words", "", "The words.txt of a const-ARPA or FST --lm; by default beside it or the lattices.")
@option("old-lm-words", "", "The same for the old model.")
@_declare_neural_option("device", "cpu", "The torch device for a neural model, such as cuda")
@_declare_neural_option("beam", float(_SEARCH.beam), "The beam of a neural model's search")
@_declare_neural_option("max-hypotheses", _SEARCH.max_hypotheses, "The most active hypotheses in it", 1)
@_declare_neural_option("max-tokens", MAX_TOKENS, "The most tokens whose network state is cached", MIN_TOKENS)
@OVERRIDES
@SEGMENTS
@record("neural", NeuralOptions)
@record("options", RescoreOptions)
@arguments("decode_dir")
def command(run: Run, options: RescoreOptions, overrides: Overrides, decode_dir: str) -> int:
    """Rescore a decode directory with another language model.

    With --text it tries each interpolation weight, prints the word error rates, and writes the best. The
    searches at those weights share a neural model's predictions. The output directory is self-contained.
    """
    if not (options.lm and options.out):
        raise KaldilatError("name the new language model with --lm, and the output directory with --out")
    directory = DecodeDir([decode_dir], overrides, run)
    if options.text:
        text = texts.find_reference(directory, options.text)
        options = options._replace(reference=texts.read_reference(text), text=texts.get_reference_file(text))
    result = rescore_directory(directory, options._replace(num_torch_threads=run.num_threads))
    if result.trials:
        run.print_text(f"{_format_trials(result)}{result.wer_line} {options.out}\n")
    log.info(
        f"Wrote {options.out} with --lm-scale={result.weight:g}, to be read at the language model weight "
        f"{result.weighting.lmwt:g} and the word insertion penalty {result.weighting.penalty:g}."
    )
    return 0


def _format_trials(result: RescoreResult) -> str:
    return "lm-scale    lmwt  penalty    %WER\n" + "".join(
        f"{weight:8g}{lmwt:8g}{penalty:9g}{percent:8.2f}{'*' * (weight == result.weight)}\n"
        for weight, lmwt, penalty, percent in sorted(result.trials)
    )
