"""Lang directories and models for graph construction, made from the demo set."""

import shutil

from tests.support.invocations import RECORDED_INPUTS
from tests.support.shell import DEMO

GMM_TOPOLOGY = """<State> 0 <PdfClass> 0 <Transition> 0 0.5 <Transition> 1 0.3 <Transition> 2 0.2 </State>
<State> 1 <PdfClass> 1 <Transition> 1 0.75 <Transition> 2 0.25 </State> <State> 2 </State>"""
CHAIN_TOPOLOGY = """<State> 0 <ForwardPdfClass> 0 <SelfLoopPdfClass> 1
<Transition> 0 0.5 <Transition> 1 0.5 </State> <State> 1 </State>"""


def write_demo_lang(sh):
    """Writes the directories `lang`, with L_disambig.fst, and `model`."""
    sh(
        "mkdir -p lang/phones model && cp $DEMO/{words.txt,phones.txt,G.fst} lang && "
        "cp $DEMO/{word_boundary.int,align_lexicon.int,silence.csl} lang/phones && "
        "cp $DEMO/{tree,final.mdl,phones.txt} model && echo '<unk>' >lang/oov.txt && echo 1 >lang/oov.int && "
        "seq 158 161 >lang/phones/disambig.int && "
        f"fstaddselfloops 'echo 158|' 'echo 124|' {RECORDED_INPUTS}/L_no_loops.fst.gz lang/L_disambig.fst"
    )


def write_context_model(kaldi, directory, num_phones, width, position, topology):
    """Has Kaldi make a model whose two pdf-classes depend on the parity of each phone in the window."""
    odd_phones = " ".join(map(str, range(1, num_phones + 1, 2)))
    pdfs = iter(range(10**6))

    def format_node(keys):
        if not keys:
            return f"TE -1 2 ( CE {next(pdfs)} CE {next(pdfs)} )"
        return f"SE {keys[0]} [ {odd_phones} ] {{ {format_node(keys[1:])} {format_node(keys[1:])} }}"

    shutil.rmtree(kaldi.directory / directory, ignore_errors=True)
    (kaldi.directory / directory).mkdir()
    tree = format_node(range(width))
    kaldi.write(
        f"{directory}/tree", f"ContextDependency {width} {position} ToPdf {tree} EndContextDependency\n"
    )
    phones = " ".join(map(str, range(1, num_phones + 1)))
    entry = f"<TopologyEntry> <ForPhones> {phones} </ForPhones> {topology} </TopologyEntry>"
    kaldi.write(f"{directory}/topo", f"<Topology> {entry} </Topology>\n")
    kaldi(f"gmm-init-model-flat {directory}/tree {directory}/topo {directory}/final.mdl")


def read_tree_of_files(directory):
    return {path.relative_to(directory): path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def count_errors(sh, graph):
    """Decodes the demo's recordings with the graph directory `graph`."""
    command = f"kaldilat decode $DEMO $DEMO/audio --graph {graph} | compute-wer ark:{DEMO}/text ark:-"
    return int(sh(command).out.split()[3])


def write_demo_transcripts(sh):
    """Writes `lang`, with L.fst too, `model`, and the transcripts as word ids in text.int."""
    write_demo_lang(sh)
    sh(
        f"fstrmsymbols lang/phones/disambig.int {RECORDED_INPUTS}/L_no_loops.fst.gz lang/L.fst && "
        "awk 'NR == FNR { id[$1] = $2; next } { for (i = 2; i <= NF; i++) $i = id[$i]; print }' "
        "lang/words.txt $DEMO/text >text.int"
    )
