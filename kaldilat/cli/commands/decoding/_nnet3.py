"""The options and tables of the commands that run an nnet3 network."""

lazy from collections.abc import Callable

from kaldilat.cli import log
from kaldilat.cli.commands.decoding._latgen import FASTER_OPTIONS, DecoderOptions, generate_lattices
from kaldilat.cli.options import Declarations, group, option, record, tuning_option
from kaldilat.cli.run import Run
from kaldilat.core.rounding import INT_MAX
from kaldilat.core.stdlib import NamedTuple
from kaldilat.decoder.decode import GraphSearch, SearchSettings
from kaldilat.decoder.scores import Scores
from kaldilat.formats.basic import TOKEN
from kaldilat.formats.matrix import MATRIX, Matrix
from kaldilat.formats.vector import VECTOR
from kaldilat.loaders.acoustic_model import AcousticModel
from kaldilat.nnet3.chunking import MAX_CONTEXT, MAX_STREAM_CHUNK, MAX_SUBSAMPLING, Chunking, StreamChunking
from kaldilat.runtime.result import SkipUtterance
from kaldilat.tables.random_access import RandomAccessReader

_COMPILER_SWITCHES = (
    "allocate-from-other allow-left-merge allow-right-merge backprop-in-place consolidate-model-update "
    "convert-addition extend-matrices initialize-undefined move-sizing-commands optimize optimize-row-ops "
    "propagate-in-place remove-assignments snip-row-ops split-row-ops"
)


class NetworkOptions(NamedTuple):
    chunking: Chunking | StreamChunking
    online_ivectors: str
    online_ivector_period: int
    ivectors: str
    utt2spk: str


def _declare_context(name: str, default: int, help: str) -> Declarations:
    return option(name, default, help, minimum=0 if default == 0 else -INT_MAX, maximum=MAX_CONTEXT)


_SUBSAMPLING_OPTION = option(
    "frame-subsampling-factor",
    1,
    "Input frames for each output frame; 3 for chain models.",
    minimum=1,
    maximum=MAX_SUBSAMPLING,
)
_IVECTOR_OPTIONS = group(
    option("online-ivectors", "", "A table with a matrix of i-vectors for each utterance."),
    option("online-ivector-period", 0, "Frames between two online i-vectors."),
    option("ivectors", "", "A table with one i-vector for each utterance or, with --utt2spk, speaker."),
    option("utt2spk", "", "A table of each utterance's speaker, for --ivectors."),
)
_COMPILER_OPTIONS = group(
    tuning_option("debug-computation", False),
    tuning_option("computation.debug", False),
    *(tuning_option(f"optimization.{name}", True) for name in _COMPILER_SWITCHES.split()),
    tuning_option("optimization.max-deriv-time", INT_MAX),
    tuning_option("optimization.max-deriv-time-relative", INT_MAX),
    tuning_option("optimization.memory-compression-level", 1),
    tuning_option("optimization.min-deriv-time", -INT_MAX - 1),
)
COMPUTATION_OPTIONS = group(
    _SUBSAMPLING_OPTION,
    option(
        "frames-per-chunk",
        50,
        "Frames in a chunk, which has one i-vector and its own recurrent state.",
        minimum=1,
    ),
    _declare_context("extra-left-context", 0, "Frames of left context beyond what the network requires."),
    _declare_context("extra-right-context", 0, "Frames of right context beyond what the network requires."),
    _declare_context("extra-left-context-initial", -1, "If not negative, the first chunk's extra context."),
    _declare_context("extra-right-context-final", -1, "If not negative, the last chunk's extra context."),
    _IVECTOR_OPTIONS,
    _COMPILER_OPTIONS,
    record("chunking", Chunking),
    record("network", NetworkOptions),
)
NETWORK_OPTIONS = group(FASTER_OPTIONS, COMPUTATION_OPTIONS)
# The options of Kaldi's looped computation, as the parameter `chunking`.
STREAM_CHUNKING_OPTIONS = group(
    _SUBSAMPLING_OPTION,
    option(
        "frames-per-chunk",
        StreamChunking().frames_per_chunk,
        "Frames in a chunk, which has one i-vector and continues from the previous chunk.",
        minimum=1,
        maximum=MAX_STREAM_CHUNK,
    ),
    _declare_context("extra-left-context-initial", 0, "Extra copies of the first frame, as left context."),
    _COMPILER_OPTIONS,
    record("chunking", StreamChunking),
)
LOOPED_OPTIONS = group(
    FASTER_OPTIONS, STREAM_CHUNKING_OPTIONS, _IVECTOR_OPTIONS, record("network", NetworkOptions)
)


def decode_with_network(
    run: Run,
    options: DecoderOptions,
    network: NetworkOptions,
    model: AcousticModel,
    graph: str | Callable[[SearchSettings], GraphSearch],
    features_rspecifier: str,
) -> int:
    return generate_lattices(
        run,
        options,
        model.transitions,
        lambda compute_scores: compute_scores(),
        graph,
        features_rspecifier,
        join=open_network_inputs(run, network, model),
        frame_subsampling_factor=network.chunking.frame_subsampling_factor,
    )


def open_network_inputs(
    run: Run, network: NetworkOptions, model: AcousticModel
) -> Callable[[str, Matrix], Callable[[], Scores]]:
    """Returns a function that looks up an utterance's i-vectors, and defers the computation of its scores."""
    chunking, online_ivectors, period, ivectors, utt2spk = network
    model.check_ivector_options(single=bool(ivectors), online=bool(online_ivectors), period=period)
    if utt2spk and not ivectors:
        log.warning("--utt2spk has no effect without --ivectors.")
    online_table = run.open_lookup(online_ivectors, MATRIX) if online_ivectors else None
    ivector_table = run.open_lookup(ivectors, VECTOR) if ivectors else None
    speakers = run.open_lookup(utt2spk, TOKEN) if ivectors and utt2spk else None

    def bind_inputs(key: str, features: Matrix) -> Callable[[], Scores]:
        online = ivector = None
        if online_table is not None:
            online = _require_entry(online_table, key, "its i-vectors are")
        elif ivector_table is not None and speakers is not None:
            speaker = _require_entry(speakers, key, "it is")
            ivector = _require_entry(ivector_table, speaker, f"the i-vector of its speaker {speaker} is")
        elif ivector_table is not None:
            ivector = _require_entry(ivector_table, key, "its i-vector is")
        return lambda: model.compute_scores(
            features, ivector=ivector, online_ivectors=online, online_ivector_period=period, chunking=chunking
        )

    return bind_inputs


def _require_entry[T](table: RandomAccessReader[T], key: str, subject: str) -> T:
    if (value := table.get(key)) is None:
        raise SkipUtterance(f"{subject} not in {table.file.name}")
    return value
