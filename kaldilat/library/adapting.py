"""Adapts a model to new words and to the text of a domain."""

from kaldilat.library.checks import check_float, check_optional
from kaldilat.library.filenames import FileName, check_filename
from kaldilat.pipelines.adapt.model import MAX_WORD_COST, AdaptOptions, adapt_model_directory


def adapt_model(
    model: FileName,
    out: FileName,
    *,
    words: FileName | None = None,
    text: FileName | None = None,
    lm: FileName | None = None,
    lm_scale: float | None = None,
    word_cost: float | None = None,
    graph: FileName | None = None,
    grammar: FileName | None = None,
) -> dict[str, list[tuple[str, ...]]]:
    """Writes an adapted copy of `model` to the directory `out`, as `kaldilat adapt` does.

    Returns the phones of the pronunciations that each word has gained.
    """
    options = AdaptOptions(
        words=check_optional(check_filename, "words", words),
        text=check_optional(check_filename, "text", text),
        lm=check_optional(check_filename, "lm", lm),
        lm_scale=check_optional(check_float, "lm_scale", lm_scale, minimum=0, maximum=1),
        word_cost=check_optional(check_float, "word_cost", word_cost, minimum=0, maximum=MAX_WORD_COST),
        graph=check_optional(check_filename, "graph", graph),
        grammar=check_optional(check_filename, "grammar", grammar),
    )
    pronunciations: dict[str, list[tuple[str, ...]]] = {}
    for entry in adapt_model_directory(check_filename("model", model), check_filename("out", out), options):
        if entry.phones:
            pronunciations.setdefault(entry.text, []).append(entry.phones)
    return pronunciations
