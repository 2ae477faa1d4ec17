"""The options and the utterance loop of every decoder."""

import time
lazy from collections.abc import Callable, Iterable, Iterator

from kaldilat.algorithms.determinize.pruned import DeterminizeLimits
from kaldilat.cli import log
from kaldilat.cli.commands.determinizing._pruned import LIMITS, PASSES
from kaldilat.cli.options import Declarations, group, option, record, tuning_option
from kaldilat.cli.run import Run
from kaldilat.cli.shared_options import WORD_SYMBOL_TABLE
from kaldilat.cli.transcripts import PathWriter
from kaldilat.core.fst import Fst
from kaldilat.core.lattice import Lattice
from kaldilat.core.rounding import INT_MAX
from kaldilat.core.stdlib import NamedTuple
from kaldilat.decoder.decode import DecodeResult, GraphSearch, SearchSettings
from kaldilat.decoder.graph import DecodingGraph
from kaldilat.decoder.scores import Scores
from kaldilat.decoder.utterance_search import UtteranceSearch
from kaldilat.formats.fst import FST
from kaldilat.formats.lattice import LATTICE
from kaldilat.formats.matrix import MATRIX, Matrix
from kaldilat.hmm.transition_model import TransitionModel
from kaldilat.loaders.decoding_graph import create_static_decoder, read_decoder
from kaldilat.pipelines.decode import DecodingSettings, GeneratedLattice, generate_lattice
from kaldilat.runtime.result import LatticeResult, SkipUtterance
from kaldilat.tables.specifiers import is_specifier

OUTPUTS = "lattice_wspecifier [words_wspecifier] [alignments_wspecifier]"


class DecoderOptions(NamedTuple):
    search: SearchSettings
    limits: DeterminizeLimits
    allow_partial: bool
    determinize_lattice: bool
    minimize: bool
    word_symbol_table: str
    lattice_wspecifier: str
    words_wspecifier: str = ""
    alignments_wspecifier: str = ""
    phone_determinize: bool = False
    word_determinize: bool = True

    def get_settings(self) -> DecodingSettings:
        return DecodingSettings(
            search=self.search,
            allow_partial=self.allow_partial,
            determinize=self.determinize_lattice,
            phone_determinize=self.phone_determinize,
            word_determinize=self.word_determinize,
            minimize=self.minimize,
            limits=self.limits,
        )


def declare_decoder_options(acoustic_scale: float = 0.1, *, allow_partial: bool = False) -> Declarations:
    return group(
        option("acoustic-scale", acoustic_scale, "Weight of the acoustic scores.", minimum=0, maximum=1e6),
        option("beam", 16.0, "The decoding beam, relative to the best token's cost.", minimum=0),
        option("lattice-beam", 10.0, "The lattice's pruning beam, relative to its best path.", minimum=0),
        option(
            "allow-partial", allow_partial, "Write a result even if no final state of the graph is reached."
        ),
        option("determinize-lattice", True, "False writes the non-compact state-level lattice."),
        LIMITS,
        WORD_SYMBOL_TABLE,
        tuning_option("prune-interval", 25),
        record("search", SearchSettings),
        record("options", DecoderOptions),
    )


ACTIVE_LIMITS = group(
    option("max-active", INT_MAX, "The maximum number of active tokens in a frame.", minimum=1),
    option("min-active", 200, "The minimum number of active tokens in a frame.", minimum=0),
    option("beam-delta", 0.5, "Added to the beam that --max-active or --min-active implies.", minimum=0),
)
SIMPLE_OPTIONS = group(declare_decoder_options(), PASSES)
FASTER_SEARCH_OPTIONS = group(
    ACTIVE_LIMITS,
    PASSES,
    tuning_option("hash-ratio", 2.0),
    tuning_option("memory-pool-links-block-size", 256),
    tuning_option("memory-pool-tokens-block-size", 256),
)
FASTER_OPTIONS = group(
    declare_decoder_options(), FASTER_SEARCH_OPTIONS, tuning_option("num-threads-total", 0)
)


def generate_lattices[T](
    run: Run,
    options: DecoderOptions,
    model: TransitionModel | None,
    make_scores: Callable[[T], Scores],
    graph: str | Callable[[SearchSettings], GraphSearch],
    matrix_rspecifier: str,
    *,
    join: Callable[[str, Matrix], T] = lambda _, matrix: matrix,
    frame_subsampling_factor: int = 1,
    is_simple: bool = False,
    align: Callable[[Lattice], LatticeResult] | None = None,
) -> int:
    """Decodes a table of matrices. `graph` is a file, a table of graphs, or a function that loads a decoder.

    `join` is called serially; it adds an utterance's entries of other tables, or raises `SkipUtterance`.
    """
    settings = options.get_settings()._replace(search=options.search._replace(simple=is_simple), align=align)
    search = UtteranceSearch(model)

    def process_utterance(key: str, job: tuple[GraphSearch | Fst, T]) -> GeneratedLattice:
        decoder = _make_decoder(job[0], search, settings.search)
        return generate_lattice(decoder, make_scores(job[1]), model, settings, key)

    pairs = _open_jobs(run, graph, matrix_rspecifier, model, settings.search)
    jobs = run.map_serially(pairs, lambda key, pair: (pair[0], join(key, pair[1])))
    return write_lattices(run, options, run.map_utterances(jobs, process_utterance), frame_subsampling_factor)


def write_lattices(
    run: Run,
    options: DecoderOptions,
    results: Iterable[tuple[str, GeneratedLattice]],
    frame_subsampling_factor: int,
) -> int:
    """Writes each lattice and its best path, logs the totals and returns the exit status."""
    paths = PathWriter(
        run, options.word_symbol_table, options.words_wspecifier, options.alignments_wspecifier
    )
    lattices = run.open_writer(options.lattice_wspecifier, LATTICE)
    start_time = time.monotonic()
    for key, (lattice, path) in results:
        paths.write(key, path)
        lattices.write(key, lattice)
        log_like = -(path.graph_cost + path.acoustic_cost) / path.num_frames
        log.info(f"Log-like per frame for utterance {key} is {log_like:g} over {path.num_frames} frames.")
    _log_totals(paths, time.monotonic() - start_time, frame_subsampling_factor)
    return run.finish()


def _open_jobs(
    run: Run,
    graph: str | Callable[[SearchSettings], GraphSearch],
    matrix_rspecifier: str,
    model: TransitionModel | None,
    settings: SearchSettings,
) -> Iterator[tuple[str, tuple[GraphSearch | Fst, Matrix]]]:
    if isinstance(graph, str) and is_specifier(graph):
        return run.join_table(run.read_table(graph, FST), run.open_lookup(matrix_rspecifier, MATRIX))
    # The scores' command starts first, to run while the graph loads.
    matrices = run.read_table(matrix_rspecifier, MATRIX)
    decoder = read_decoder(graph, model, settings).decoder if isinstance(graph, str) else graph(settings)
    return ((key, (decoder, matrix)) for key, matrix in matrices)


class _UtteranceDecoder(NamedTuple):
    """A decoder of one utterance's graph, with the workspace that all utterances share."""

    search: UtteranceSearch
    graph: DecodingGraph
    settings: SearchSettings

    def decode(self, scores: Scores) -> DecodeResult:
        return self.search.decode(self.graph, scores, self.settings)


def _make_decoder(graph: GraphSearch | Fst, search: UtteranceSearch, settings: SearchSettings) -> GraphSearch:
    if not isinstance(graph, Fst):
        return graph
    if graph.num_states == 0:
        raise SkipUtterance("its graph is empty")
    if search.model is None:
        return create_static_decoder(graph, None, settings)
    return _UtteranceDecoder(search, DecodingGraph(graph, search.model), settings)


def _log_totals(paths: PathWriter, seconds: float, frame_subsampling_factor: int) -> None:
    if num_frames := paths.num_frames:
        real_time_factor = 100 * seconds / (num_frames * frame_subsampling_factor)
        log.info(f"Time taken {seconds:g}s: real-time factor assuming 100 frames/sec is {real_time_factor:g}")
        log_like = -(paths.graph_cost + paths.acoustic_cost) / num_frames
        log.info(f"Overall log-likelihood per frame is {log_like:g} over {num_frames} frames.")
