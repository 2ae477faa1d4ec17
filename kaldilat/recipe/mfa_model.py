"""Loads an acoustic model of the Montreal Forced Aligner (MFA), of any version, zipped or not."""

import os

from kaldilat.core.errors import FormatError, KaldilatError
from kaldilat.core.symbols import SymbolTable
from kaldilat.features.cmvn import Cmvn
from kaldilat.features.extraction import Deltas, Lda, Pitch, Spectrum
from kaldilat.features.pipeline import FeaturePipeline
from kaldilat.formats.ivector import read_transform
from kaldilat.formats.mfa_metadata import MfaMetadata, read_mfa_metadata
from kaldilat.formats.model_configs import DELTAS
from kaldilat.formats.source import Source
from kaldilat.formats.symbols import read_symbol_table
from kaldilat.formats.tree import read_tree
from kaldilat.formats.word_boundaries import infer_word_boundaries
from kaldilat.loaders.acoustic_model import AcousticModel, parse_acoustic_model
from kaldilat.recipe import mfa_phones
from kaldilat.recipe.mfa_files import (
    METADATA_FILES,
    MODEL_FILE,
    ZIP_MAGIC,
    ModelFiles,
    open_model_files,
    read_header,
)
from kaldilat.recipe.phone_table import PHONES_FILE

ALIGNMENT_MODEL_FILE = "final.alimdl"
LDA_FILE = "lda.mat"
TREE_FILE = "tree"


class MfaModel:
    """`acoustic` is the speaker-independent model if there are two. `files` are the paths that hold it.

    `silence_phone` is the optional silence between words. The final corrections are None if not estimated.
    """

    def __init__(self, files: ModelFiles) -> None:
        self._files = files
        metadata_file = next(filter(files.contains_file, METADATA_FILES), " or ".join(METADATA_FILES))
        required = [metadata_file, MODEL_FILE, TREE_FILE]
        for name in required:
            if not files.contains_file(name):
                raise FormatError(f"{files.path!r} has no {name}; is it an MFA acoustic model?")
        optional = filter(files.contains_file, [ALIGNMENT_MODEL_FILE, LDA_FILE, PHONES_FILE])
        self.files = files.get_paths([*required, *optional])
        metadata = files.parse_file(metadata_file, read_mfa_metadata)
        self.silence_probability = metadata.silence_probability
        self.initial_silence_probability = metadata.initial_silence_probability
        self.final_silence_correction = metadata.final_silence_correction
        self.final_non_silence_correction = metadata.final_non_silence_correction
        self._has_two_models = files.contains_file(ALIGNMENT_MODEL_FILE)
        self.uses_fmllr = metadata.uses_fmllr or self._has_two_models
        model_file = ALIGNMENT_MODEL_FILE if self._has_two_models else MODEL_FILE
        self.acoustic = files.parse_file(model_file, _parse_gmm_model)
        self.tree = files.parse_file(TREE_FILE, read_tree)
        table = files.parse_file(PHONES_FILE, read_symbol_table) if files.contains_file(PHONES_FILE) else None
        transform = _load_transform(files, metadata)
        topology = self.acoustic.transitions.topology
        try:
            if (num_pdfs := self.acoustic.transitions.num_pdfs) != self.tree.num_pdfs:
                raise FormatError(f"the tree has {self.tree.num_pdfs} pdfs, but {model_file} has {num_pdfs}")
            self.pipeline = _build_pipeline(metadata, transform, self.acoustic.feature_dim)
            self.phones = (
                table or SymbolTable(metadata.phone_ids) or mfa_phones.derive_phone_table(metadata, topology)
            )
            mfa_phones.check_phone_table(self.phones, metadata, topology)
        except FormatError as error:
            raise error.with_context(repr(files.path)) from None
        self.boundaries = infer_word_boundaries(self.phones, topology)
        self.silence_phone = self.phones.ids[metadata.silence_phone]
        self.silence_phones = mfa_phones.find_silence_phones(self.phones, metadata, topology)

    def read_adapted(self) -> AcousticModel | None:
        """Reads the model for features after fMLLR, or returns None if `acoustic` is the only model."""
        if not self._has_two_models:
            return None
        adapted = self._files.parse_file(MODEL_FILE, _parse_gmm_model)
        if (adapted.feature_dim, adapted.transitions.pdfs()) != (
            self.acoustic.feature_dim,
            self.acoustic.transitions.pdfs(),
        ):
            raise FormatError(
                f"{self._files.path!r}: {MODEL_FILE} and {ALIGNMENT_MODEL_FILE} differ in their "
                "transition-ids or feature dimension"
            )
        return adapted


def is_mfa_model(path: str) -> bool:
    """Returns whether `path` is a directory or zip archive with a final.mdl and MFA's metadata.

    A corrupt zip archive counts too, so that `read_mfa_model` reports the cause.
    """
    if not (os.path.isdir(path) or (os.path.isfile(path) and read_header(path).startswith(ZIP_MAGIC))):
        return False
    try:
        files = open_model_files(path)
    except KaldilatError:
        return True
    return files.contains_file(MODEL_FILE) and any(map(files.contains_file, METADATA_FILES))


def read_mfa_model(path: str) -> MfaModel:
    return MfaModel(open_model_files(path))


def _parse_gmm_model(source: Source) -> AcousticModel:
    model = parse_acoustic_model(source)
    if not model.gmms:
        raise FormatError("the model has no GMMs after its transition model")
    return model


def _load_transform(files: ModelFiles, metadata: MfaMetadata) -> Deltas | Lda:
    """As in MFA, the presence of lda.mat decides, whatever the metadata says about splices and deltas."""
    if files.contains_file(LDA_FILE):
        return Lda(files.parse_file(LDA_FILE, read_transform), **metadata.splice_config)
    return Deltas(**DELTAS.get_defaults())


def _build_pipeline(metadata: MfaMetadata, transform: Deltas | Lda, feature_dim: int) -> FeaturePipeline:
    spectrum = Spectrum(metadata.mfcc_config)
    pitch = Pitch(metadata.pitch_config, spectrum) if metadata.pitch_config else None
    base_dim = spectrum.dimension + (pitch.dimension if pitch else 0)
    if transform.get_output_dim(base_dim) != feature_dim:
        step = LDA_FILE if isinstance(transform, Lda) else "deltas"
        raise FormatError(
            f"the metadata gives features of {base_dim} dimensions, which with {step} do not give the "
            f"{feature_dim} of the acoustic model"
        )
    # MFA appends pitch after normalization.
    cmvn = Cmvn(norm_means=metadata.uses_cmvn, skip_dims=tuple(range(spectrum.dimension, base_dim)))
    return FeaturePipeline(spectrum, pitch, cmvn, transform, None)
