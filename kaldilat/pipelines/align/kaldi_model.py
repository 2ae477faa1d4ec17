"""Loads a Kaldi, Vosk or MFA model for alignment."""

import math

from kaldilat.core.errors import KaldilatError
from kaldilat.core.stdlib import partial
from kaldilat.graph.compile import GraphOptions
from kaldilat.graph.lexicon import DEFAULT_SILENCE_PROBABILITY
from kaldilat.graph.transcript import SilenceChoice
from kaldilat.hmm.gmm import DiagonalGmms
from kaldilat.loaders.acoustic_model import AcousticModel, read_acoustic_model
from kaldilat.pipelines.align.kaldi_scorers import GmmScorer, NetworkScorer
from kaldilat.pipelines.align.lexicon import DictionaryWords, GraphWords, ListedWords, WordSource
from kaldilat.pipelines.align.model import AlignmentModel, HmmParts, Scorer
from kaldilat.recipe.model_dir.layout import Layout, ModelOptions
from kaldilat.recipe.model_dir.phone_set import PhoneSet
from kaldilat.runtime.reporter import format_parameter, note
from kaldilat.tables.inputs import read_file
lazy from kaldilat.formats.dictionary import read_dictionary
lazy from kaldilat.formats.lexicon import read_lexicon_rows
lazy from kaldilat.recipe.mfa_model import read_mfa_model
lazy from kaldilat.recipe.model_dir.acoustic import load_acoustic_setup
lazy from kaldilat.recipe.model_dir.graph import check_graph_phones
lazy from kaldilat.recipe.model_dir.parts import ModelParts

# Posteriors need the HMMs' true probabilities. With Kaldi's scale of 0.1, they favor silence.
GRAPH_OPTIONS = GraphOptions(transition_scale=1, self_loop_scale=1)


def load_mfa_model(path: str, dictionary: str) -> AlignmentModel:
    if not dictionary:
        raise KaldilatError(
            f"{path!r} is a model of the Montreal Forced Aligner; name its dictionary with "
            f"{format_parameter('dictionary')}"
        )
    mfa = read_mfa_model(path)
    transitions = mfa.acoustic.transitions
    phone_set = PhoneSet(transitions.topology, mfa.boundaries, mfa.phones)
    lexicon = _read_dictionary_words(dictionary, phone_set, mfa.silence_probability)
    gmms = _get_gmms(mfa.acoustic)
    read_adapted = (lambda: _get_gmms(mfa.read_adapted() or mfa.acoustic)) if mfa.uses_fmllr else None
    scorer = GmmScorer(mfa.pipeline, transitions, gmms, mfa.silence_phone, read_adapted)
    final_corrections = mfa.final_non_silence_correction, mfa.final_silence_correction
    hmms = HmmParts(
        transitions,
        mfa.tree,
        mfa.silence_phone,
        GRAPH_OPTIONS,
        mfa.phones,
        mfa.boundaries,
        initial=SilenceChoice.from_probability(mfa.initial_silence_probability),
        final=SilenceChoice(*(-math.log(correction or 1) for correction in final_corrections)),
    )
    model = AlignmentModel(hmms, lexicon, scorer)
    model.files = mfa.files
    return model


def load_kaldi_model(directory: str, options: ModelOptions, dictionary: str, lang: str) -> AlignmentModel:
    layout = _find_layout(directory, options, dictionary, lang)
    check_graph_phones(layout)
    acoustic, pipeline, feature_files, chunking, is_chain = load_acoustic_setup(layout)
    parts = ModelParts(layout)
    parts.model = transitions = acoustic.transitions
    if not (layout.graph_file or layout.find_model_file("tree")):
        raise KaldilatError(f"{layout.model_dir!r} has no tree, which alignment without a graph needs")
    silence_phone = _find_silence_phone(parts)
    scorer: Scorer
    if acoustic.gmms:

        def read_adapted() -> DiagonalGmms:
            return _get_gmms(read_acoustic_model(layout.adapted_model_file))

        scorer = GmmScorer(
            pipeline,
            transitions,
            acoustic.gmms,
            silence_phone,
            read_adapted if layout.adapted_model_file else None,
        )
    else:
        scorer = NetworkScorer(pipeline, acoustic, chunking, silence_phone, is_chain=is_chain)
    lexicon, lexicon_file = _load_lexicon(parts, dictionary)
    hmms = HmmParts(
        transitions, parts.tree, silence_phone, GRAPH_OPTIONS, parts.phone_table, parts.boundaries
    )
    try:
        model = AlignmentModel(hmms, lexicon, scorer)
    except KaldilatError as error:
        raise error.with_context(repr(layout.model_dir)) from None
    model.files = list(layout.files)
    note(f"Using {', '.join([layout.model_file, *feature_files])} and the pronunciations of {lexicon_file}.")
    return model


def _get_gmms(model: AcousticModel) -> DiagonalGmms:
    if not model.gmms:
        raise KaldilatError("the speaker-adapted model has no GMMs")
    return model.gmms


def _find_layout(directory: str, options: ModelOptions, dictionary: str, lang: str) -> Layout:
    if lang and options.graph:
        raise KaldilatError(f"{format_parameter('lang')} excludes {format_parameter('graph')}")
    try:
        return Layout(directory, options, lang_directory=lang)
    except KaldilatError as error:
        if lang or options.graph:
            raise
        # If this succeeds, only the graph was missing or ambiguous.
        layout = Layout(directory, options, lang_directory=directory)
        if dictionary:
            return layout
        raise KaldilatError(f"{error}, or a lang directory with {format_parameter('lang')}") from None


def _find_silence_phone(parts: ModelParts) -> int:
    layout = parts.layout
    if phones := layout.lang.find_listed_silence(set(parts.model.topology), "", layout.parse_file):
        return min(phones)
    if layout.graph_file and parts.silence.phone:
        return parts.silence.phone
    if phones := layout.lang.find_optional_silence(set(parts.model.topology), "", layout.parse_file):
        return min(phones)
    raise KaldilatError(
        f"{layout.graph_dir!r} has no phones/optional_silence.int to identify the silence phone; "
        f"name the model's lang directory with {format_parameter('lang')}"
    )


def _load_lexicon(parts: ModelParts, dictionary: str) -> tuple[WordSource, str]:
    """Returns the lexicon and its file. Recovery from the graph is the slowest source, and so the last."""
    layout = parts.layout
    if dictionary:
        return _read_dictionary_words(dictionary, parts.phone_set, DEFAULT_SILENCE_PROBABILITY), dictionary
    if not parts.is_lookahead and (path := layout.lang.find_file("align_lexicon.int")):
        rows = layout.parse_file(path, read_lexicon_rows)
        return ListedWords(rows, parts.words, parts.phone_set), path
    if not layout.graph_file:
        raise KaldilatError(
            f"{layout.graph_dir!r} has no phones/align_lexicon.int; name a lexicon with "
            f"{format_parameter('dictionary')}"
        )
    return GraphWords(parts), layout.graph_file


def _read_dictionary_words(path: str, phone_set: PhoneSet, silence_probability: float) -> WordSource:
    dictionary = read_file(path, partial(read_dictionary, phone_ids=phone_set.ids))
    return DictionaryWords(dictionary, phone_set, silence_probability)
