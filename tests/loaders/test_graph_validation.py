"""A graph that was built for another model is refused, and a matching one never is."""

import itertools

import pytest

import kaldilat
from kaldilat.decoder.decode import SearchSettings
from kaldilat.formats.transition_model import read_transition_model
from kaldilat.loaders.decoding_graph import read_decoder
from kaldilat.loaders.lookahead_graph import read_lookahead_decoder
from kaldilat.tables.inputs import read_file
from tests.support.recordings import CLIPS
from tests.support.shell import DEMO

MESSAGE = "contradict the word positions in .*word_boundary.int.*another model"
STATIC_SETS = ["demo", "an4", "an4-chain", "books", "indonesian", "breton/vosk"]


def format_chain_model(num_phones, states_per_phone):
    """A text transition model whose phones have one HMM state, with `states_per_phone` pdf pairs each."""
    phones = range(1, num_phones + 1)
    rows = [f"{phone} 0 {2 * index} {2 * index + 1}" for phone in phones for index in range(states_per_phone)]
    return (
        "<TransitionModel> <Topology> <TopologyEntry>\n"
        f"<ForPhones> {' '.join(map(str, phones))} </ForPhones>\n"
        "<State> 0 <ForwardPdfClass> 0 <SelfLoopPdfClass> 1 <Transition> 0 0.5 <Transition> 1 0.5 </State>\n"
        "<State> 1 </State> </TopologyEntry> </Topology>\n"
        f"<Tuples> {len(rows)} {' '.join(rows)} </Tuples>\n"
        f"<LogProbs> [ 0 {'-0.7 ' * 2 * len(rows)}]\n</LogProbs> </TransitionModel>\n"
    )


@pytest.mark.parametrize("states_per_phone", [4, 7, 30])
def test_chain_model_refuses_the_graph_of_a_gmm(sh, states_per_phone):
    sh.write("chain.mdl", format_chain_model(166, states_per_phone))
    model = kaldilat.Model(sh.directory / "chain.mdl")
    for graph in (DEMO / "HCLG.fst", kaldilat.Fst(DEMO / "HCLG.fst")):
        with pytest.raises(kaldilat.KaldilatError, match=MESSAGE):
            kaldilat.Decoder(graph, model)
    error = sh.get_error("latgen-faster-mapped chain.mdl $DEMO/HCLG.fst ark:/dev/null ark:lattices")
    assert "another model" in error


@pytest.mark.parametrize(
    "command", ["awk '{print $1 + 1, $2}' $DEMO/word_boundary.int", "echo 1 nonword", "echo invalid", "true"]
)
def test_wrong_word_boundary_file_does_not_reject_a_matching_graph(sh, command):
    sh(f"cp $DEMO/{{final.mdl,HCLG.fst,words.txt,mfcc.conf}} .; {command} >word_boundary.int")
    assert sh(f"kaldilat decode . {CLIPS[0]}").out.endswith("six seats in vienna tonight\n")


def test_word_boundary_of_the_model_serves_a_graph_without_one(sh, data_dir):
    sh("mkdir graph; cp $DEMO/{HCLG.fst,words.txt} graph")
    with pytest.raises(kaldilat.KaldilatError, match=MESSAGE):
        kaldilat.Recognizer(data_dir / "breton" / "vosk", graph=sh.directory / "graph")


def test_all_pairs_of_the_data_sets(data_dir):
    model_files = {name: f"{name}/final.mdl" for name in STATIC_SETS}
    model_files |= {name: f"{name}/vosk/am/final.mdl" for name in ("english", "korean")}
    models = {
        name: read_file(f"{data_dir}/{path}", read_transition_model) for name, path in model_files.items()
    }

    def is_accepted(graph_name, model_name):
        model, directory = models[model_name], f"{data_dir}/{graph_name}"
        try:
            if graph_name in STATIC_SETS:
                read_decoder(f"{directory}/HCLG.fst", model, SearchSettings())
            else:
                parts = (f"{directory}/vosk/graph/{name}" for name in ("HCLr.fst", "Gr.fst"))
                read_lookahead_decoder(*parts, model, SearchSettings())
        except kaldilat.KaldilatError as error:
            assert "another model" in str(error)
            return False
        return True

    # The Korean graph is slow to load.
    graph_names = [*STATIC_SETS, "english"]
    accepted = [pair for pair in itertools.product(graph_names, models) if is_accepted(*pair)]
    assert accepted == [(name, name) for name in graph_names]
