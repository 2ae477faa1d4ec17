"""The CTC implementations of `SpeechModel`: a token list for saved scores, and a Hugging Face network."""

from collections.abc import Iterable, Sequence
from typing import Any

from kaldilat.core.errors import KaldilatError
from kaldilat.core.lattice import Lattice
from kaldilat.ctc.options import CtcOptions
from kaldilat.ctc.tokens import Tokens
from kaldilat.loaders.ctc_network import CtcNetwork
from kaldilat.pipelines.recognize.ctc_decoder import CtcDecoder, OovLattice
from kaldilat.pipelines.recognize.emissions import find_score_recordings, make_matrix_recording
from kaldilat.pipelines.recognize.segments import Recording
from kaldilat.pipelines.recognize.speech_model import SearchOptions, SpeechModel
from kaldilat.recipe.decode_dir.ctc_metadata import encode_metadata
from kaldilat.recipe.decode_dir.metadata import GRAMMAR_KEY, DecodeDirMetadata
from kaldilat.runtime.reporter import format_parameter, note


class _CtcModel(SpeechModel):
    # The best path is the greedy one where there is no language model, and as good as MBR's where there is.
    uses_mbr = False

    def __init__(self, tokens: Tokens, search: SearchOptions, options: CtcOptions) -> None:
        self._decoder = CtcDecoder(tokens, options, search)
        self._lm = options.lm
        self._metadata = encode_metadata(tokens, options.lexicon, has_token_lm=self._decoder.has_token_lm)
        has_grammar = options.grammar != ""
        if has_grammar:
            self._metadata[GRAMMAR_KEY] = "true"
        self.acoustic_scale = self._decoder.acoustic_scale
        self.symbols, self.frame_shift = self._decoder.symbols, search.frame_shift or 0
        lm = f"{options.lm} at weight {1 / self.acoustic_scale:g}" if options.lm else "no language model"
        note(f"Using {len(tokens)} tokens and {'a grammar' if has_grammar else lm}.")
        if self._decoder.has_token_lm:
            note("The language model's units are tokens, so it scores each token.")
        if not (tokens.marks_words or options.lexicon or options.lm or has_grammar):
            note("No token marks where words end, so each token is a word.")

    def decode(self, data: Any) -> OovLattice:
        return self._decoder.decode(data)

    def finalize_lattice(self, decoded: OovLattice) -> Lattice:
        return self._decoder.assign_oov_ids(decoded)

    def get_metadata(self) -> DecodeDirMetadata:
        return DecodeDirMetadata(
            self.symbols,
            self.weighting,
            self.frame_shift,
            aligned=True,
            lm=self._lm,
            ctc=True,
            lm_settings=self._metadata,
        )


class EmissionsModel(_CtcModel):
    """A token list, whose input is precomputed scores instead of audio."""

    def find_recordings(self, names: Sequence[str]) -> Iterable[Recording]:
        return find_score_recordings(names)

    def make_array_recording(self, array: Any, sample_rate: float | None, key: str) -> Recording:
        return make_matrix_recording(array, sample_rate, key)


class NetworkModel(_CtcModel):
    def __init__(self, name: str, search: SearchOptions, options: CtcOptions) -> None:
        if search.frame_shift is not None:
            raise KaldilatError(
                f"{format_parameter('frame_shift')} is for saved scores; a Hugging Face model gives its own"
            )
        self._network = network = CtcNetwork(name, options.blank)
        super().__init__(network.tokens, search._replace(frame_shift=network.frame_shift), options)
        self.sample_rate = network.sample_rate

    def decode(self, data: Any) -> OovLattice:
        return super().decode(self._network.compute_logits(data))
