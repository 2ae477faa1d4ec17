from kaldilat.cli.command import kaldi_command
from kaldilat.cli.options import arguments, option, record
from kaldilat.cli.run import Run
from kaldilat.core.errors import KaldilatError
from kaldilat.pipelines.adapt.model import (
    DEFAULT_LM_SCALE,
    DEFAULT_WORD_COST,
    MAX_WORD_COST,
    AdaptOptions,
    adapt_model_directory,
)


@kaldi_command(
    example="vosk-model --words names.txt --text domain.txt --out my-model", threads=False, is_tool=True
)
@option("out", "", "The directory of the new model. It is required.")
@option(
    "words",
    None,
    "A word or phrase on each line; or `word = sounds like`, or `word = /P H O N E S/`.",
    kind=str,
)
@option("text", None, "Plain text of the domain, from which an n-gram model is estimated.", kind=str)
@option("lm", None, "An ARPA model of the domain.", kind=str)
@option(
    "lm-scale",
    None,
    f"The weight of the domain's model; by default {DEFAULT_LM_SCALE}. At 1 it replaces the old one.",
    kind=float,
    minimum=0,
    maximum=1,
)
@option(
    "word-cost",
    None,
    f"The negative log-probability of a listed word or phrase; "
    f"by default {DEFAULT_WORD_COST:g}, or more in a long list.",
    kind=float,
    minimum=0,
    maximum=MAX_WORD_COST,
)
@option("grammar", None, "A list of phrases or a JSGF file, which replaces the language model.", kind=str)
@option("graph", None, "The graph's directory, if the model has several or none.", kind=str)
@record("options", AdaptOptions)
@arguments("model")
def command(run: Run, options: AdaptOptions, out: str, model: str) -> int:
    """Write a new model with added words or the text of a domain.

    The model is any directory that `kaldilat decode` takes with a graph, and is never changed. Its tree,
    lexicon and grammar are recovered from the graph if it lacks them. The file pronunciations.txt in the new
    model lists the added words, and can be corrected and passed to --words.
    """
    if not out:
        raise KaldilatError("name the directory of the new model with --out")
    adapt_model_directory(model, out, options)
    return 0
