"""The options of CTC decoding. This module is fast to import."""

from collections.abc import Sequence
from typing import NamedTuple

DEFAULT_LM_WEIGHT = 0.4
DEFAULT_WORD_BONUS = 0.5
DEFAULT_UNKNOWN_COST = 5.0
DEFAULT_HOTWORD_BOOST = 6.0
# Toolkits give <unk> anything from 1/10 to 10^-99, or leave it out, so its unigram is always set to 3%.
UNKNOWN_UNIGRAM_COST = 3.5
# In the units of the model's log-probabilities, whatever the language model's weight.
DEFAULT_BEAM = 14.0
DEFAULT_LATTICE_BEAM = 4.0
DEFAULT_MAX_ACTIVE = 300
# With a grammar, `unknown_cost` is for a whole run of other speech, each of whose words has a cost too.
GRAMMAR_UNKNOWN_COST = 5.0
# With a Kaldi model, a higher one accepts short words that resemble a command.
KALDI_GRAMMAR_UNKNOWN_COST = 2.5
GRAMMAR_FILLER_COST = 6.0
GRAMMAR_BEAM = 45.0
GRAMMAR_MAX_ACTIVE = 2000


class CtcOptions(NamedTuple):
    """None selects the default. `hotwords` and `grammar` are filenames, or the lines of such files."""

    lm: str = ""
    lm_weight: float | None = None
    word_bonus: float | None = None
    unknown_cost: float | None = None
    lexicon: str = ""
    hotwords: str | Sequence[str] = ""
    hotword_boost: float | None = None
    blank: str = ""
    grammar: str | Sequence[str] = ""


class Hotword(NamedTuple):
    words: tuple[str, ...]
    boost: float | None = None
