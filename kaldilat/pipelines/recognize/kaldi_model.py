"""The `SpeechModel` of a Kaldi or Vosk directory: feature pipeline, acoustic model, graph and words."""

import copy
import itertools
import os
from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property, partial

from kaldilat.algorithms.cost_transforms import scale
from kaldilat.algorithms.rescoring.model_costs import replace_model_costs
from kaldilat.algorithms.scales import Scales
from kaldilat.core.errors import KaldilatError
from kaldilat.core.lattice import Lattice
from kaldilat.decoder.decode import SearchSettings
from kaldilat.features.pipeline import ModelInput
from kaldilat.formats.word_boundaries import read_word_boundaries
from kaldilat.hmm.transition_model import TransitionModel
from kaldilat.loaders.acoustic_model import read_acoustic_model
from kaldilat.pipelines.decode import DecodingSettings
from kaldilat.pipelines.recognize.recordings import find_recordings
from kaldilat.pipelines.recognize.segments import Recording, Utterance
from kaldilat.pipelines.recognize.speech_model import LanguageOptions, SearchOptions, SpeechModel
from kaldilat.pipelines.recognize.speech_search import SearchResult, SpeechSearch
from kaldilat.recipe.decode_dir.metadata import GRAMMAR_KEY, DecodeDirMetadata
from kaldilat.recipe.model_dir.acoustic import load_acoustic_setup
from kaldilat.recipe.model_dir.graph import (
    find_grammar_source,
    find_silence_phones,
    read_graph,
    read_rescoring,
)
from kaldilat.recipe.model_dir.layout import Layout, ModelOptions, Program
from kaldilat.recipe.model_dir.settings import find_search_settings
from kaldilat.recipe.phone_table import find_phone_table, find_table_mismatch, try_read_phone_table
from kaldilat.recipe.settings import resolve_path
from kaldilat.runtime.reporter import format_parameter, note, warn
from kaldilat.runtime.result import LatticeResult
from kaldilat.tables.inputs import read_file
lazy from kaldilat.lm.interpolation import FallbackModel
lazy from kaldilat.pipelines.recognize.adaptation import SpeakerAdapter
lazy from kaldilat.pipelines.recognize.kaldi_graphs import CustomGraph, GraphFactory, attach_grammar
lazy from kaldilat.pipelines.recognize.phrase_filter import PhraseFilter, count_pause_frames
lazy from kaldilat.pipelines.transcribe.files import find_markers
lazy from kaldilat.pipelines.transcribe.phones import PhoneFinder
lazy from kaldilat.pipelines.transcribe.transcription import WordTimes

NO_LANGUAGE_OPTIONS = LanguageOptions()
# Recipes store a chain model's acoustic costs times this, so that LM weights near 10 suit them.
CHAIN_STORAGE_SCALE = 10
# Vosk scales the graph costs of a finished lattice by this (src/recognizer.cc).
VOSK_LM_SCALE = 0.9


class KaldiModel(SpeechModel):
    is_ctc = False

    def __init__(
        self,
        directory: str,
        search: SearchOptions,
        options: ModelOptions,
        language: LanguageOptions = NO_LANGUAGE_OPTIONS,
    ) -> None:
        if search.frame_shift is not None:
            raise KaldilatError(
                "a Kaldi model's files give its frame shift; see "
                f"{format_parameter('frame_subsampling_factor')}"
            )
        if language.unknown_cost is not None and language.grammar == "":
            raise KaldilatError(
                f"{format_parameter('unknown_cost')} applies to a Kaldi model only with a "
                f"{format_parameter('grammar')}, and not to a grammar that is compiled into the model"
            )
        self.layout = layout = Layout(directory, options)
        acoustic, pipeline, feature_files, self._chunking, is_chain = load_acoustic_setup(layout)
        self.acoustic, self.pipeline, is_gmm = acoustic, pipeline, acoustic.gmms is not None
        settings = find_search_settings(layout, search._asdict(), is_gmm=is_gmm, is_chain=is_chain)
        self.decoding = DecodingSettings(settings, allow_partial=True)
        self._scales = Scales(settings.acoustic_scale)
        self._storage_scale = CHAIN_STORAGE_SCALE if is_chain else 1
        self.sample_rate = pipeline.sample_rate
        self.frame_shift = pipeline.frame_shift * pipeline.subsampling
        self._search_scale = settings.acoustic_scale / self._storage_scale
        self._lm_scale = VOSK_LM_SCALE if is_chain and layout.program is Program.VOSK else 1
        self.language = language
        is_custom = language.grammar != "" or language.lm or language.hotwords
        own_graph = None if is_custom else read_graph(layout, acoustic.transitions, settings)
        # The copies that `replace_graph` makes share these caches.
        self._read_rescoring = cache(partial(read_rescoring, layout))
        self._get_phone_finder = cache(partial(_create_phone_finder, layout, acoustic.transitions))
        self._read_silence_phones = cache(layout.lang.read_silence_phones)
        self._get_factory = cache(lambda: GraphFactory(layout, acoustic.transitions, settings, own_graph))
        graph = None
        if own_graph:
            self.decoder, self.symbols, self._grammar_file = own_graph
            if path := find_grammar_source(layout):
                graph = attach_grammar(path, layout, acoustic.transitions, self.decoder, self.symbols)
        else:
            graph = self.graph_factory.make_graph(language)
            self.decoder, self._grammar_file = graph.decoder, self.graph_factory.grammar_file
        self.optional_silence = find_silence_phones(layout, acoustic.transitions, self.decoder)
        self.pipeline = pipeline._replace(can_force_silence=bool(self.optional_silence), gmms=acoustic.gmms)
        self._set_graph(graph, has_model_lm=not language.lm)
        self._adapter = self._load_adapter() if layout.adapted_model_file else None
        for path in layout.lang.alignment_files:
            layout.record_file(path)
        self.files = tuple(layout.files)
        self._report_configuration(feature_files, settings)

    @property
    def graph_factory(self) -> GraphFactory:
        return self._get_factory()

    @property
    def has_grammar(self) -> bool:
        return self._phrase_filter is not None

    @property
    def unknown_word(self) -> int:
        """The id of the word for speech outside the grammar, or 0."""
        return self._custom_graph.unknown_word if self._phrase_filter and self._custom_graph else 0

    def replace_language(self, language: LanguageOptions) -> KaldiModel:
        """Returns a model for the grammar, hotwords or language model of `language`, which must name one."""
        model = self.replace_graph(self.graph_factory.make_graph(language), has_model_lm=not language.lm)
        model.language = language
        return model

    def replace_graph(self, graph: CustomGraph, *, has_model_lm: bool = False) -> KaldiModel:
        """Returns a model that searches `graph`, without fMLLR, and shares all else with this one.

        The packaged rescoring applies only if the graph `has_model_lm`, whose costs it subtracts.
        """
        model = copy.copy(self)
        vars(model).pop("_aligner", None)
        model._adapter = None
        model._set_graph(graph, has_model_lm=has_model_lm)
        return model

    def with_approximate_times(self) -> KaldiModel:
        """Returns a model whose word times are approximate, and not an error, if it cannot align words."""
        if self.layout.lang.alignment_files:
            return self
        model = copy.copy(self)
        model._aligner = lambda lattice: LatticeResult(lattice, "the model has no word_boundary.int")
        return model

    def check_audio_support(self) -> None:
        self.pipeline.check_audio_support()

    def find_recordings(self, names: Sequence[str]) -> list[Recording]:
        recordings = find_recordings(names, self.sample_rate, self.pipeline.frame_shift)
        if any(recording.has_audio for recording in recordings):
            self.check_audio_support()
        return recordings

    def prepare_inputs(self, utterances: Iterator[Utterance]) -> Iterator[Utterance]:
        for (_, is_named), speaker_utterances in itertools.groupby(utterances, _get_speaker):
            waves = ((utterance._replace(data=None), utterance.data) for utterance in speaker_utterances)
            inputs = self.pipeline.compute_inputs(waves, may_change=not is_named)
            for utterance, data in self._adapter.schedule_searches(inputs) if self._adapter else inputs:
                yield utterance._replace(data=data)

    def decode(self, data: ModelInput | Callable[[], SearchResult]) -> Lattice:
        return self.finish_lattice(*self._search.decode(data) if isinstance(data, ModelInput) else data())

    def finish_lattice(self, lattice: Lattice, decode_range: Callable[[int, int], Lattice]) -> Lattice:
        """Rescores, filters and scales a first-pass `lattice`. Only a grammar calls `decode_range`."""
        if rescoring := self._rescoring:
            result = replace_model_costs(lattice, rescoring.old, rescoring.new, self._scales, weight=1)
            # With hotwords, the warning would name the new words, whose paths are kept.
            lattice = result.lattice if self._custom_graph else result.unwrap(key="")
        lattice = self._align_if_required(lattice)
        if self._phrase_filter:
            lattice = self._phrase_filter.filter_lattice(
                lattice, lambda first, end: self._align_if_required(decode_range(first, end))
            )
        return scale(lattice, acoustic=self._storage_scale)

    def get_metadata(self) -> DecodeDirMetadata:
        lang = self.layout.lang
        metadata = DecodeDirMetadata(
            self.symbols,
            self.weighting,
            self.frame_shift,
            model=self.layout.model_file,
            word_boundary=lang.word_boundary,
            lexicon=lang.lexicon,
            lm=self._rescoring.file if self._rescoring else self._grammar_file or lang.find_grammar(),
            lm_settings={"graph": resolve_path(self.layout.graph_dir)},
            phones=try_read_phone_table(find_phone_table(lang, self.layout.model_file)),
        )
        if not self._custom_graph:
            return metadata
        if self._phrase_filter or self.language.lm:
            # The lattices hold no costs of the graph directory's language model.
            settings = {} if self.language.lm else {GRAMMAR_KEY: "true"}
            metadata = metadata._replace(lm=self.language.lm, lm_settings=settings)
        if self._custom_graph.align:
            return metadata._replace(aligned=True, lexicon="")
        return metadata

    def align_words(self, lattice: Lattice) -> LatticeResult:
        is_aligned = self._custom_graph and self._custom_graph.align
        return LatticeResult(lattice) if is_aligned else self._aligner(lattice)

    def align_first_pass(self, lattice: Lattice) -> LatticeResult:
        """Word-aligns a lattice that has not been through `finish_lattice`."""
        graph = self._custom_graph
        return (graph.align if graph and graph.align else self._aligner)(lattice)

    def get_phone_finder(self) -> PhoneFinder:
        return self._get_phone_finder()

    def find_markers(self, times: WordTimes) -> set[str]:
        phones = self._read_silence_phones()
        model = None if phones is None else self.acoustic.transitions
        return find_markers(times, self.symbols.get_symbols, model, phones or set())

    def _set_graph(self, graph: CustomGraph | None, *, has_model_lm: bool) -> None:
        """Sets all attributes that depend on the graph. None is the model's own."""
        self._custom_graph = graph
        if graph:
            self.decoder, self.symbols = graph.decoder, graph.symbols
        self._search = SpeechSearch(
            self.acoustic, self.pipeline, self._chunking, self.decoder, self.decoding, self.optional_silence
        )
        self._rescoring = self._read_rescoring() if has_model_lm and not (graph and graph.acceptor) else None
        if graph and self._rescoring:
            # The two costs of a new hotword cancel out, which leaves that of the first pass.
            old, new = (FallbackModel(model, 0) for model in (self._rescoring.old, self._rescoring.new))
            self._rescoring = self._rescoring._replace(old=old, new=new)
        self._phrase_filter: PhraseFilter | None = None
        if graph and graph.acceptor:
            pause_frames = count_pause_frames(self.frame_shift)
            self._phrase_filter = PhraseFilter(
                graph.acceptor, graph.symbols, graph.unknown_word, pause_frames, self._scales
            )
        # A minimum Bayes risk hypothesis may mix the words of several phrases.
        self.uses_mbr = not self._phrase_filter
        self.acoustic_scale = self._search_scale / (1 if self._phrase_filter else self._lm_scale)

    def _load_adapter(self) -> SpeakerAdapter | None:
        layout = self.layout
        silence_phones = layout.lang.read_silence_phones() or self.optional_silence
        layout.record_file(layout.lang.find_file("silence.csl"))
        try:
            return SpeakerAdapter(
                self._search, read_acoustic_model(layout.adapted_model_file), silence_phones
            )
        except KaldilatError as error:
            warn(
                f"{layout.model_file!r} is speaker-independent, and is used without "
                f"{layout.adapted_model_file!r}: {error}"
            )
            return None

    def _align_if_required(self, lattice: Lattice) -> Lattice:
        if self._custom_graph and self._custom_graph.align:
            lattice, warning = self._custom_graph.align(lattice)
            if warning:
                warn(f"its times are approximate: {warning}")
        return lattice

    def _report_configuration(self, feature_files: list[str], search: SearchSettings) -> None:
        layout = self.layout
        note(f"Using {', '.join([layout.model_file, *feature_files])} and {layout.graph_file}.")
        note(
            f"Using beam {search.beam:g}, lattice beam {search.lattice_beam:g}, "
            f"{search.max_active} active states at most, and {self.frame_shift:g} seconds a frame."
        )
        if self._rescoring:
            note(f"Rescoring with {self._rescoring.file}.")
        if os.path.isdir(rnnlm := os.path.join(layout.root, "rnnlm")):
            note(f"The neural language model in {rnnlm} is not used.")
        if self._adapter:
            note(f"Estimating fMLLR for each speaker, to decode again with {layout.adapted_model_file}.")
        elif layout.model_file.endswith("alimdl"):
            note(f"{os.path.basename(layout.model_file)} is speaker-independent, so no fMLLR is estimated.")

    @cached_property
    def _aligner(self) -> Callable[[Lattice], LatticeResult]:
        if not (lang := self.layout.lang).alignment_files:
            raise KaldilatError(
                "word times need word_boundary.int or align_lexicon.int, "
                f"and {self.layout.graph_dir!r} has neither"
            )
        return lang.create_aligner(self.acoustic.transitions, lambda: lang.list_id_maps(self.symbols))


def _create_phone_finder(layout: Layout, model: TransitionModel) -> PhoneFinder:
    path = layout.lang.word_boundary
    boundaries = read_file(path, read_word_boundaries) if path else None
    table = try_read_phone_table(find_phone_table(layout.lang, layout.model_file))
    is_valid = table and not find_table_mismatch(table, model.topology, boundaries)
    return PhoneFinder(model, boundaries, table if is_valid else None)


def _get_speaker(utterance: Utterance) -> tuple[str, bool]:
    """Returns the speaker id, and whether utt2spk names it; otherwise there may be several speakers."""
    recording = utterance.recording
    return recording.speaker, recording.speaker != recording.key
