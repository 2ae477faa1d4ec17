from kaldilat.cli.command import kaldi_command
from kaldilat.cli.decode_dir import DISCOVERY_OPTIONS, select_word_table
from kaldilat.cli.options import Declarations, arguments, option, record
from kaldilat.cli.run import Run
from kaldilat.cli.shared_options import SCALES
from kaldilat.core.errors import KaldilatError
from kaldilat.formats.config import Option
from kaldilat.formats.slf.header import NODE_TIMES
from kaldilat.pipelines.convert.conversion import ConvertOptions, export_lattices, import_lattices
from kaldilat.pipelines.convert.external_formats import check_output_argument
from kaldilat.recipe.decode_dir.context import Overrides
from kaldilat.recipe.decode_dir.directory import DecodeDir

_FORMATS = ("kaldi", "slf", "k2")
_FROM = Option("from", "kaldi", "The format to read.", choices=_FORMATS)
_FROM.keyword = "from_"

# The conversions to which each of these options applies.
_CONVERSIONS_BY_OPTION = {
    **dict.fromkeys(("align", "lang", "model", "aligned"), ("to slf", "to k2")),
    "words-on-nodes": ("to slf",),
    "acceptor": ("to k2", "from k2"),
    **dict.fromkeys(
        ("times", "node-times", "posterior-scale", "map-oov", "write-symbol-table"), ("from slf",)
    ),
    "word-symbol-table": ("to slf", "to k2", "from slf"),
    "frame-shift": ("to slf", "from slf"),
}


@kaldi_command(example="--to=slf --align exp/tri/decode slf/", is_tool=True)
@Declarations(_FROM)
@option("to", "kaldi", "The format to write.", choices=_FORMATS)
@option("utterance", "", "Convert only this utterance.")
@SCALES
@DISCOVERY_OPTIONS
@option("align", False, "From Kaldi: word-align the lattices first.")
@option("words-on-nodes", False, "To SLF: put the words on nodes instead of links, as HTK needs.")
@option("times", True, "From SLF: keep the times, as one placeholder transition-id per frame.")
@option("node-times", "auto", "From SLF: which end of its word a node's time is.", choices=NODE_TIMES)
@option(
    "posterior-scale",
    0.0,
    "From SLF with posteriors and no LM scores: keep acoustic scores, and fit the posteriors at this scale.",
    minimum=0,
    maximum=1e3,
)
@option("map-oov", "", "From SLF: the word that replaces out-of-vocabulary words.")
@option("write-symbol-table", "", "From SLF: give new words ids, and write the table here.", output=True)
@option("acceptor", True, "For k2: each arc has only a word; false gives it a transition-id too.")
@record("options", ConvertOptions)
@arguments("inputs... output_wxfilename")
def command(
    run: Run, from_: str, to: str, options: ConvertOptions, inputs: tuple[str, ...], output_wxfilename: str
) -> int:
    """Convert Kaldi lattices to or from HTK's SLF or k2's text format.

    Kaldi lattices are named by a path or a specifier, and as input also by a decode directory. SLF and k2
    lattices are files or a directory; an output that ends in '/' gets a file for each utterance. For HTK's
    own tools, export with --align --words-on-nodes.
    """
    if (from_ == "kaldi") == (to == "kaldi"):
        raise KaldilatError(f"set either --to or --from to slf or k2, not --from={from_} and --to={to}")
    conversion = f"to {to}" if from_ == "kaldi" else f"from {from_}"
    for name, conversions in _CONVERSIONS_BY_OPTION.items():
        declaration = command.options[name]
        if conversion not in conversions and getattr(options, declaration.keyword) != declaration.default:
            raise KaldilatError(f"--{name} does not apply to a conversion {conversion}")
    check_output_argument(inputs, output_wxfilename)
    if from_ == "kaldi":
        words = select_word_table(options.lang, options.word_symbol_table)
        overrides = Overrides(words, options.model, frame_shift=options.frame_shift, aligned=options.aligned)
        export_lattices(DecodeDir(inputs, overrides, run), to, output_wxfilename, options)
    else:
        import_lattices(run, inputs, from_, output_wxfilename, options)
    return run.finish()
