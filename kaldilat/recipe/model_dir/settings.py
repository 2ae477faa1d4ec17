"""Finds a model's frame rate and beams: in its files, or else the defaults of its layout's program."""

from collections.abc import Mapping
from typing import Any

from kaldilat.core.errors import KaldilatError
from kaldilat.core.rounding import to_float32
from kaldilat.decoder.decode import SearchSettings
from kaldilat.formats.subsampling import SUBSAMPLING_FILES, read_subsampling_factor
from kaldilat.hmm.topology import is_chain_topology
from kaldilat.hmm.transition_model import TransitionModel
from kaldilat.recipe.model_dir.layout import Layout
from kaldilat.runtime.reporter import format_parameter

# Vosk's first layout has no file for it, and Vosk assumes this factor.
VOSK_SUBSAMPLING = 3

# Those of steps/decode.sh, whose beams are also Vosk's, and of steps/nnet3/decode.sh. The latter apply
# to online models too, although steps/online/nnet3/decode.sh has a lattice beam of 6.
_GMM_SEARCH = SearchSettings(acoustic_scale=0.083333, beam=13, lattice_beam=6, max_active=7000)
_NETWORK_SEARCH = SearchSettings(acoustic_scale=0.1, beam=15, lattice_beam=8, max_active=7000)


def find_subsampling(layout: Layout, model: TransitionModel, *, is_gmm: bool) -> int:
    """Returns the number of feature frames per lattice frame."""
    if layout.options.frame_subsampling_factor:
        return layout.options.frame_subsampling_factor
    is_chain = is_chain_topology(model.topology)
    path = layout.find_model_file(*SUBSAMPLING_FILES)
    # steps/online/nnet3/decode.sh passes the file's value on the command line, which overrides the config.
    if (factor := layout.config.get("frame_subsampling_factor")) and not (path and layout.is_online):
        return int(factor)
    # Vosk reads no such file. Its default for model.conf, 1, cannot be right for a chain model.
    if path and (is_chain or is_gmm or not layout.is_vosk_v2):
        return layout.parse_file(path, read_subsampling_factor)
    if not is_chain:
        return 1
    if layout.is_packaged and not is_gmm:
        return VOSK_SUBSAMPLING
    raise KaldilatError(
        f"{layout.model_file!r} is a chain model, but has no frame_subsampling_factor beside it; "
        f"give {format_parameter('frame_subsampling_factor')}, which is usually 3"
    )


def find_search_settings(
    layout: Layout, overrides: Mapping[str, float | None], *, is_gmm: bool, is_chain: bool
) -> SearchSettings:
    """Returns the defaults, updated by the model's config and then by `overrides` that are not None."""
    defaults = _GMM_SEARCH if is_gmm else _NETWORK_SEARCH
    if is_chain:
        defaults = defaults._replace(acoustic_scale=1)
    if layout.is_packaged:
        defaults = defaults._replace(beam=_GMM_SEARCH.beam, lattice_beam=_GMM_SEARCH.lattice_beam)
    config: dict[str, Any] = layout.config | {
        name: value for name, value in overrides.items() if value is not None
    }
    settings = defaults._replace(**{name: config[name] for name in SearchSettings._fields if name in config})
    return settings._replace(acoustic_scale=to_float32(settings.acoustic_scale))
