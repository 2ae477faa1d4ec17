"""A model of six one-state phones. Phone p has the self-loop transition-id 2p - 1 and the final one 2p."""

import random

from kaldilat.formats.lexicon import read_lexicon
from kaldilat.formats.transition_model import read_transition_model
from kaldilat.formats.word_boundaries import read_word_boundaries
from tests.support.lattices import make_source

MODEL_TEXT = f"""<TransitionModel> <Topology> <TopologyEntry> <ForPhones> 1 2 3 4 5 6 </ForPhones>
<State> 0 <PdfClass> 0 <Transition> 0 0.5 <Transition> 1 0.5 </State> <State> 1 </State>
</TopologyEntry> </Topology>
<Triples> 6 {" ".join(f"{phone} 0 {phone - 1}" for phone in range(1, 7))} </Triples>
<LogProbs> [ 0 {"-0.6931 " * 12}]
</LogProbs> </TransitionModel>
"""
BOUNDARY_TEXT = "1 nonword\n2 begin\n3 internal\n4 end\n5 singleton\n6 singleton\n"
PRONUNCIATIONS = {0: [1], 7: [2, 4], 8: [2, 3, 4], 9: [5], 10: [6]}
LEXICON_TEXT = "".join(f"{word} {word} {' '.join(map(str, pron))}\n" for word, pron in PRONUNCIATIONS.items())

MODEL = read_transition_model(make_source(MODEL_TEXT))
BOUNDARIES = read_word_boundaries(make_source(BOUNDARY_TEXT))
LEXICON = read_lexicon(make_source(LEXICON_TEXT))


def write_lang(shell):
    shell.write("model", MODEL_TEXT)
    shell.write("boundaries", BOUNDARY_TEXT)
    shell.write("lexicon", LEXICON_TEXT)


def make_random_sentences(seed, reorder=True):
    """Returns the text of a lattice that is not word-aligned, and its paths as lists of (word, ids).

    Each path joins two independently chosen halves, so that all paths share the middle state.
    """
    rng = random.Random(seed)
    lines, halves, next_state = [], [], 3
    for source in (0, 1):
        halves.append([])
        for first in rng.sample([7, 8, 9, 10], rng.randint(1, 3)):
            words = [first, *rng.choices(list(PRONUNCIATIONS), k=rng.randint(0, 3))]
            halves[-1].append([(word, _sample_alignment(word, rng, reorder)) for word in words])
            ids = [transition_id for _, frames in halves[-1][-1] for transition_id in frames]
            labels = [word for word in words if word]
            labels.insert(rng.randint(0, len(labels)), 0)
            cuts = [0, *sorted(rng.choices(range(len(ids) + 1), k=len(labels) - 1)), len(ids)]
            states = [source, *range(next_state, next_state + len(labels) - 1), source + 1]
            next_state += len(labels) - 1
            for index, label in enumerate(labels):
                weight = f"{rng.randint(0, 40) / 4},{rng.randint(0, 40) / 4}"
                frames = "_".join(map(str, ids[cuts[index] : cuts[index + 1]]))
                lines.append(f"{states[index]} {states[index + 1]} {label} {weight},{frames}")
    return ";".join([*lines, "2 0.5,0,"]), [first + second for first in halves[0] for second in halves[1]]


def _sample_alignment(word, rng, reorder):
    ids = []
    for phone in PRONUNCIATIONS[word]:
        loops = [2 * phone - 1] * rng.randint(0, 2)
        ids += [2 * phone, *loops] if reorder else [*loops, 2 * phone]
    return tuple(ids)


CHAIN_MODEL = """<TransitionModel> <Topology> <TopologyEntry> <ForPhones> 1 2 </ForPhones>
<State> 0 <ForwardPdfClass> 0 <SelfLoopPdfClass> 1 <Transition> 0 0.5 <Transition> 1 0.5 </State>
<State> 1 </State> </TopologyEntry> </Topology>
<Tuples> 2
1 0 0 1
2 0 2 3
</Tuples> <LogProbs>
 [ 0 -0.69 -0.69 -0.69 -0.69 ]
</LogProbs> </TransitionModel>
"""
