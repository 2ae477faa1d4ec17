from kaldilat.cli import log
from kaldilat.cli.command import kaldi_command
from kaldilat.cli.commands.searching._shared import STILL_COMPLETE, STRICT
from kaldilat.cli.options import arguments, option
from kaldilat.cli.run import Run
from kaldilat.formats.kws_index import GLOBAL_KEY, INDEX
from kaldilat.kws.indexing import merge_indexes
from kaldilat.kws.optimize import union_indexes


@kaldi_command(example="ark:1.idx ark:global.idx", threads=False)
@option("max-states", -1, "Stop optimizing at this many states; negative never stops.")
@option("skip-optimization", False, "Write the unoptimized union, which is fast but slows each search.")
@STRICT
@arguments("index_rspecifier index_wspecifier")
def command(
    run: Run,
    max_states: int,
    skip_optimization: bool,
    strict: bool,
    index_rspecifier: str,
    index_wspecifier: str,
) -> int:
    """Merge keyword indexes into one, under the key "global", for kws-search."""
    entries = run.read_table(index_rspecifier, INDEX)
    writer = run.open_writer(index_wspecifier, INDEX)
    indexes = (index for _, index in run.map_utterances(entries, lambda _, index: index))
    union, reached_limit = (
        (union_indexes(indexes), False) if skip_optimization else merge_indexes(indexes, max_states)
    )
    if reached_limit:
        log.warning(f"The union reached --max-states={max_states}: {STILL_COMPLETE}.")
    writer.write(GLOBAL_KEY, union)
    status = run.finish()
    return status if strict else 0
