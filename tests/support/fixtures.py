"""A tiny recognizer, small enough that a mutation of any of its files changes its behaviour."""

import numpy as np

from kaldilat.decoder.decode import Decoder, SearchSettings
from kaldilat.decoder.scores import MatrixScores
from kaldilat.formats.arpa import read_arpa
from kaldilat.formats.gmm import read_gmm_model
from kaldilat.hmm.lexicon import Lexicon
from kaldilat.hmm.word_boundaries import WordBoundaries
from kaldilat.lm.const_arpa import SpecialWords
from tests.support.lattices import make_source, parse_fst, parse_lattice

# Phone 1 is silence and phones 2 and 3 are the words 1 and 2. Odd ids loop, and even ones end a phone.
GAUSSIAN = (
    "<DiagGMM> <WEIGHTS> [ 0.5 0.5 ]\n<MEANS_INVVARS> [\n1 0\n0 %d ]\n<INV_VARS> [\n1 1\n2 1 ]\n</DiagGMM>\n"
)
MODEL_TEXT = """<TransitionModel> <Topology> <TopologyEntry> <ForPhones> 1 2 3 </ForPhones>
<State> 0 <PdfClass> 0 <Transition> 0 0.5 <Transition> 1 0.5 </State> <State> 1 </State>
</TopologyEntry> </Topology> <Triples> 3
1 0 0
2 0 1
3 0 2
</Triples> <LogProbs> [ 0 -0.7 -0.7 -0.7 -0.7 -0.7 -0.7 ]
</LogProbs> </TransitionModel> <DIMENSION> 2 <NUMPDFS> 3
""" + "".join(GAUSSIAN % pdf for pdf in range(3))
ARPA_TEXT = (
    "\\data\\\nngram 1=5\nngram 2=3\nngram 3=2\n\n\\1-grams:\n-1 1 -0.5\n-1.5 2 -0.2\n-2 3\n"
    "-99 4 -0.3\n-1 5\n\n\\2-grams:\n-0.5 4 1 -0.1\n-0.4 1 2 -0.2\n-0.3 2 5\n\n"
    "\\3-grams:\n-0.1 4 1 2\n-0.2 1 2 5\n\n\\end\\\n"
)
SPECIAL_WORDS = SpecialWords(4, 5, 3)

MODEL, GMMS = read_gmm_model(make_source(MODEL_TEXT))
BOUNDARIES = WordBoundaries({1: "nonword", 2: "singleton", 3: "singleton"})
LEXICON = Lexicon([[0, 0, 1], [1, 1, 2], [2, 2, 3]])
LANGUAGE_MODEL = read_arpa(make_source(ARPA_TEXT)).to_const_arpa(SPECIAL_WORDS)
GRAMMAR = parse_fst("0 1 1 1 0.5; 0 2 0 0 1; 1 2 0 0 0.3; 1 2 2 2 0.1; 2 1 1 1 2; 2 2 2 2 2; 2 0.5")
GRAPH = parse_fst(
    "0 1 2 0 1; 0 2 4 1 1; 0 3 6 2 1; 1 1 1 0; 2 2 3 0; 3 3 5 0; 1 0 0 0; 2 0 0 0; 3 0 0 0 0.5; 0"
)
FEATURES = np.random.default_rng(0).normal(size=(6, 2)).astype(np.float32)
SCORES = GMMS.compute_log_likelihoods(FEATURES)
SETTINGS = SearchSettings(acoustic_scale=1, lattice_beam=2, max_active=3, min_active=1)

WORD_LATTICE = parse_lattice(
    "0 1 1 1,2,4_3; 0 1 2 2,1,6_5; 0 2 0 0.5,1,2_1_1; 1 2 0 1,1,2;1 3 2 1,3,6_5_5; 2 3 1 1,0.5,4_3; 3 0.5,0,2"
)
STATE_LATTICE = Decoder(GRAPH, MODEL, SETTINGS).decode(MatrixScores(SCORES)).lattice
ALIGNMENT = [4, 3, 2, 4, 3, 2]
