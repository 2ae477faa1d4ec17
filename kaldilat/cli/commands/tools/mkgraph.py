from kaldilat.cli.command import kaldi_command
from kaldilat.cli.graph_options import TRANSITION_SCALE, declare_self_loop_scale
from kaldilat.cli.options import arguments, group, option, record
from kaldilat.cli.run import Run
from kaldilat.graph.lexicon import DEFAULT_SILENCE_PROBABILITY, MAX_SILENCE_PROBABILITY
from kaldilat.pipelines.make_graph import MakeGraphOptions, make_graph_directory

_UNUSED = "Accepted and unused, as in utils/mkgraph.sh: the tree gives the context."


@kaldi_command(example="data/lang exp/tri exp/tri/graph_big --lm big.arpa.gz", threads=False, is_tool=True)
@option("lm", None, "An ARPA file, which replaces the lang directory's G.fst.", kind=str)
@option("lexicon", None, "A lexicon.txt or lexiconp.txt, which replaces its L_disambig.fst.", kind=str)
@option(
    "sil-prob",
    None,
    f"That lexicon's probability of silence between words; by default {DEFAULT_SILENCE_PROBABILITY}.",
    kind=float,
    minimum=0,
    maximum=MAX_SILENCE_PROBABILITY,
)
@option("lookahead", False, "Write HCLr.fst and Gr.fst, for on-the-fly composition, instead of HCLG.fst.")
@option("remove-oov", False, "Leave out the paths that have the word in oov.txt.")
@TRANSITION_SCALE
@declare_self_loop_scale(None, "; by default 1 for a chain topology, or else 0.1")
@group(*(option(name, False, _UNUSED, used=False) for name in ("mono", "left-biphone", "quinphone")))
@record("options", MakeGraphOptions)
@arguments("lang_dir model_dir graph_dir")
def command(run: Run, options: MakeGraphOptions, lang_dir: str, model_dir: str, graph_dir: str) -> int:
    """Build a decoding graph, with the arguments and the result of utils/mkgraph.sh.

    The model directory has the tree and final.mdl. An earlier graph in the graph directory is replaced once
    the new one is complete.
    """
    make_graph_directory(lang_dir, model_dir, graph_dir, options)
    return 0
