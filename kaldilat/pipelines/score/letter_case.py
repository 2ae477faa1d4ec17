"""Detects references and hypotheses that spell the same words in different letter case."""

from kaldilat.core.errors import KaldilatError
from kaldilat.formats.lines import split_words
from kaldilat.pipelines.score.texts import split_transcripts
from kaldilat.runtime.reporter import warn


def check_letter_case(reference: bytes, hypotheses: bytes) -> None:
    """Warns if a word of `hypotheses` is in its utterance's `reference` only in another letter case.

    Both are filtered lines of a key and its words. It raises a KaldilatError instead if such words outnumber
    the words that match exactly, since the error rate would then measure little else.
    """
    vocabulary = set(split_words(b" ".join({*reference.split(), *hypotheses.split()})))
    if len(set(map(str.lower, vocabulary))) == len(vocabulary):
        return
    references = split_transcripts(reference)
    match_count, mismatch_count, example = 0, 0, ""
    for key, words in split_transcripts(hypotheses).items():
        expected_words = set(references.get(key, ()))
        expected_by_lowercase = {word.lower(): word for word in references.get(key, ())}
        for word in words:
            if word in expected_words:
                match_count += 1
            elif expected := expected_by_lowercase.get(word.lower()):
                mismatch_count += 1
                example = example or f"utterance {key} has {expected!r} in the references and {word!r}"
    if not mismatch_count:
        return
    message = (
        f"the letter case of {mismatch_count} recognized word{'s' * (mismatch_count > 1)} differs from the "
        f"references, which counts as an error: {example} in the lattices; convert the references to the "
        "letter case of the lattices, or both with a local/wer_output_filter"
    )
    if mismatch_count > match_count:
        raise KaldilatError(message)
    warn(message)
