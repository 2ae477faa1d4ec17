from kaldilat.cli.command import kaldi_command
from kaldilat.cli.options import arguments, option, record
from kaldilat.cli.run import Run
from kaldilat.cli.shared_options import ACOUSTIC_SCALE
from kaldilat.formats.lattice import COMPACT_LATTICE
from kaldilat.formats.symbols import read_symbol_table
from kaldilat.loaders.language_model import LanguageModelFile
from kaldilat.neural_lm.options import MAX_TOKENS, MIN_TOKENS, NeuralSearchOptions
from kaldilat.tables.inputs import read_file
lazy from kaldilat.loaders.transformer import Transformer
lazy from kaldilat.neural_lm.rescoring import rescore_stream

DEFAULTS = NeuralSearchOptions()


@kaldi_command(
    example="--acoustic-scale=0.1 G.carpa words.txt openai-community/gpt2 ark:in.lats ark:out.lats",
)
@ACOUSTIC_SCALE
@option("lm-scale", DEFAULTS.lm_scale, "Weight of the transformer; the old model keeps the rest.", minimum=0)
@option("beam", DEFAULTS.beam, "Follow the hypotheses this close to the best, after scaling.", minimum=0)
@option(
    "max-hypotheses", DEFAULTS.max_hypotheses, "Follow at most this many hypotheses at a time.", minimum=1
)
@option("max-tokens", MAX_TOKENS, "Keep the network's state for this many tokens.", minimum=MIN_TOKENS)
@option("device", "cpu", "Where torch runs the network, such as cuda.")
@record("options", NeuralSearchOptions)
@arguments("old_lm_rxfilename words_rxfilename model lattice_rspecifier lattice_wspecifier")
def command(
    run: Run,
    options: NeuralSearchOptions,
    max_tokens: int,
    device: str,
    old_lm_rxfilename: str,
    words_rxfilename: str,
    model: str,
    lattice_rspecifier: str,
    lattice_wspecifier: str,
) -> int:
    """Interpolate the lattices' language model with a causal Hugging Face model, given by name or directory.

    The old model is the G.fst, Gr.fst or const-ARPA file whose costs the lattices hold. Every path is kept,
    and the best has its exact cost. It needs the `neural` extra. --num-threads goes to torch.
    """
    words = read_file(words_rxfilename, read_symbol_table)
    old = LanguageModelFile(old_lm_rxfilename).create_model(words)
    lattices = run.read_table(lattice_rspecifier, COMPACT_LATTICE)
    transformer = Transformer(model, device, max_tokens)
    transformer.set_num_threads(run.num_threads)
    return run.write_results(
        rescore_stream(lattices, old, words.symbols, transformer, options),
        lambda key, scored: scored.compute_lattice(options.lm_scale).unwrap(key),
        lattice_wspecifier,
        COMPACT_LATTICE,
    )
