from kaldilat.cli import log
from kaldilat.cli.command import kaldi_command
from kaldilat.cli.commands.searching._shared import FRAME_SUBSAMPLING_FACTOR, STRICT
from kaldilat.cli.options import arguments, option
from kaldilat.cli.run import Run
from kaldilat.core.errors import KaldilatError
from kaldilat.core.fst import Fst
from kaldilat.formats.fst import FST
from kaldilat.formats.kws_hits import HIT
from kaldilat.formats.kws_index import GLOBAL_KEY, INDEX
from kaldilat.kws.keywords import prune_keyword
from kaldilat.kws.lookup import IndexHit, IndexSearcher


@kaldi_command(example="ark:global.idx ark:keywords.fsts ark,t:results ark,t:stats")
@FRAME_SUBSAMPLING_FACTOR
@option(
    "keyword-beam",
    -1.0,
    "Search only a keyword's paths within this beam of its best; -1 keeps all.",
    minimum=-1,
)
@option("keyword-nbest", -1, "Search only this many of a keyword's best paths; -1 keeps all.", minimum=-1)
@option("nbest", -1, "Write only this many of each keyword's best hits; -1 or 0 writes all.", minimum=-1)
@option("negative-tolerance", -0.1, "Negative scores are written as 0; warn of those below this.")
@STRICT
@arguments("index_rspecifier keywords_rspecifier results_wspecifier [stats_wspecifier]")
def command(
    run: Run,
    frame_subsampling_factor: int,
    keyword_beam: float,
    keyword_nbest: int,
    nbest: int,
    negative_tolerance: float,
    strict: bool,
    index_rspecifier: str,
    keywords_rspecifier: str,
    results_wspecifier: str,
    stats_wspecifier: str,
) -> int:
    """Find keyword FSTs in the index that kws-index-union wrote.

    A result is the keyword, the utterance id, the start and end frames and the negated log posterior;
    a keyword's best comes first. The stats have a line for each path of the keyword that matches, followed
    by its input labels.
    """
    if -1 < keyword_beam < 0:
        raise KaldilatError(f"--keyword-beam cannot be negative ({keyword_beam:g}), except for -1")
    indexes = run.open_lookup(index_rspecifier, INDEX)
    keywords = run.read_table(keywords_rspecifier, FST)
    if (index := indexes.get(GLOBAL_KEY)) is None:
        raise KaldilatError(f"{indexes.file.name} has no entry {GLOBAL_KEY!r}; kws-index-union writes one")
    searcher = IndexSearcher(index)
    results, stats = run.open_writer(results_wspecifier, HIT), run.open_writer(stats_wspecifier, HIT)

    def process_utterance(key: str, keyword: Fst) -> tuple[list[IndexHit], list[IndexHit]]:
        paths = prune_keyword(keyword, keyword_beam, keyword_nbest)
        hits = searcher.search(paths)
        if hits and (best := hits[0][3]) < min(negative_tolerance, 0):
            log.warning(f"Keyword {key} has the score {best:g}, below --negative-tolerance; writing 0.")
        return hits[:nbest] if nbest > 0 else hits, searcher.trace(paths) if stats else []

    num_found, factor = 0, frame_subsampling_factor
    for key, (hits, traces) in run.map_utterances(keywords, process_utterance):
        num_found += bool(hits)
        for utterance, start, end, cost in hits:
            results.write(key, (utterance, start * factor, end * factor, cost if cost > 0 else 0))
        for trace in traces:
            stats.write(key, trace)
    log.info(f"Found {num_found} of {run.num_done} keywords.")
    run.finish()
    return int(strict and not num_found)
