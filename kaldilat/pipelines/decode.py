"""Lattice generation from acoustic scores: beam search, partial results, determinization and unscaling."""

from kaldilat.algorithms.determinize.passes import PrunedDeterminizer
from kaldilat.algorithms.determinize.pruned import DeterminizeLimits
from kaldilat.algorithms.paths.best_path import compute_best_path
from kaldilat.algorithms.paths.linear import Path
from kaldilat.algorithms.scales import Scales
from kaldilat.core.lattice import Lattice
from kaldilat.core.rounding import DEFAULT_MAX_MEM
from kaldilat.core.stdlib import Callable, NamedTuple
from kaldilat.decoder.decode import DecodeResult, GraphSearch, SearchSettings
from kaldilat.decoder.scores import Scores
from kaldilat.hmm.transition_model import TransitionModel
from kaldilat.runtime.reporter import format_parameter, warn
from kaldilat.runtime.result import LatticeResult, SkipUtterance

NO_PATH_MESSAGE = "no path through the graph lasts as many frames within the beam"


class DecodingSettings(NamedTuple):
    """`search` must be the settings that the decoder was constructed with."""

    search: SearchSettings = SearchSettings()
    allow_partial: bool = False
    determinize: bool = True
    phone_determinize: bool = True
    word_determinize: bool = True
    minimize: bool = False
    limits: DeterminizeLimits = DeterminizeLimits(max_mem=DEFAULT_MAX_MEM)
    align: Callable[[Lattice], LatticeResult] | None = None  # word-aligns the determinized lattice


class GeneratedLattice(NamedTuple):
    lattice: Lattice  # with unscaled acoustic costs, as archives hold them
    best_path: Path  # with scaled acoustic costs


def search_lattice(decoder: GraphSearch, scores: Scores) -> DecodeResult:
    """Returns the state-level lattice of `scores`, or raises `SkipUtterance` if it has no path."""
    if scores.num_frames == 0:
        raise SkipUtterance("it has no frames")
    decoded = decoder.decode(scores)
    if decoded.lattice.num_states == 0:
        raise SkipUtterance(NO_PATH_MESSAGE)
    return decoded


def generate_lattice(
    decoder: GraphSearch,
    scores: Scores,
    model: TransitionModel | None,
    settings: DecodingSettings,
    key: str = "",
) -> GeneratedLattice:
    """Decodes the utterance `key`, or raises `SkipUtterance`. With no `model`, there is no phone pass."""
    return finalize_lattice(search_lattice(decoder, scores), model, settings, key)


def finalize_lattice(
    decoded: DecodeResult, model: TransitionModel | None, settings: DecodingSettings, key: str = ""
) -> GeneratedLattice:
    """Determinizes, aligns and unscales the lattice of a finished search, or raises `SkipUtterance`.

    To accept a search that reached no final state without a warning, set `reached_final` in `decoded`.
    """
    lattice, reached_final = decoded
    if lattice.num_states == 0:
        raise SkipUtterance(NO_PATH_MESSAGE)
    if not reached_final:
        if not settings.allow_partial:
            raise SkipUtterance(
                "no final state was reached; widen the beam, or set "
                f"{format_parameter('allow_partial', True)}"
            )
        warn("no final state was reached, so the output is partial", key)
    path = Path(compute_best_path(lattice))
    if settings.determinize:
        determinizer = PrunedDeterminizer(
            settings.search.lattice_beam,
            settings.limits,
            phone_model=model if settings.phone_determinize else None,
            word_pass=settings.word_determinize,
            minimize=settings.minimize,
        )
        lattice, warning = determinizer.determinize(lattice)
        if warning:
            warn(warning, key)
    if settings.align:
        lattice, warning = settings.align(lattice)
        if warning:
            warn(warning, key)
    return GeneratedLattice(Scales(settings.search.acoustic_scale or 1).unscale_lattice(lattice), path)
