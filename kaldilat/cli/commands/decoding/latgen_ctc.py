from kaldilat.cli.command import kaldi_command
from kaldilat.cli.commands.decoding._latgen import (
    ACTIVE_LIMITS,
    OUTPUTS,
    DecoderOptions,
    declare_decoder_options,
    generate_lattices,
)
from kaldilat.cli.options import arguments, option
from kaldilat.cli.run import Run
from kaldilat.core.errors import KaldilatError
from kaldilat.decoder.scores import MatrixScores
from kaldilat.formats.symbols import read_symbol_table
from kaldilat.loaders.ctc_files import load_word_times
from kaldilat.tables.inputs import read_file


@kaldi_command(
    example="--max-active=7000 --lattice-beam=6 --tokens=tokens.txt TLG.fst ark:logprobs.ark ark:1.lats"
)
@declare_decoder_options(acoustic_scale=1.0)
@ACTIVE_LIMITS
@option("tokens", "", "The model's tokens.txt or vocab.json. With it, each arc is one word or one pause.")
@option("blank", "", "The blank's name, if it is nonstandard; or first or last, if the tokens omit it.")
@option("lexicon", "", "Each word and its tokens, where the tokens do not mark the ends of words.")
@arguments(f"graph logprobs_rspecifier {OUTPUTS}")
def command(
    run: Run,
    options: DecoderOptions,
    graph: str,
    logprobs_rspecifier: str,
    tokens: str,
    blank: str,
    lexicon: str,
) -> int:
    """Decode CTC log-probabilities over a TLG graph, with no transition model.

    An input label of the graph is a column of the matrix plus one. Those labels replace the
    transition-ids in the lattices and alignments. A graph may emit a word's label far from its frames,
    so word times need --tokens. `kaldilat decode` does all this without a graph.
    """
    if not (tokens or blank or lexicon):
        return generate_lattices(run, options, None, MatrixScores, graph, logprobs_rspecifier)
    if not (tokens and options.determinize_lattice):
        raise KaldilatError("word times need --tokens, and cannot go with --determinize-lattice=false")
    table = options.word_symbol_table
    symbols = read_file(table, read_symbol_table) if table else None
    times = load_word_times(tokens, blank, lexicon, symbols)
    return generate_lattices(
        run, options, None, times.make_checked_scores, graph, logprobs_rspecifier, align=times.align_lattice
    )
