"""Graph construction: the steps of utils/mkgraph.sh, each on the result of Kaldi's previous step."""

import struct
from pathlib import Path

from egs.benchmark.compare import compare_bytes, make_numeric_comparison
from egs.benchmark.fst_paths import compare_fsts
from egs.benchmark.row import Agreement, Row

# The lexicon of utils/prepare_lang.sh, for position-dependent phones. Phone 1 is the optional silence.
_LEXICON = """awk 'BEGIN { half = log(2); state = 3 }
function get_phones(   text, i) { for (i = 3; i <= NF; i++) text = text " " $i; return text }
FNR == 1 { file++ }
file == 1 { disambig[last = NR - 1] = $1; next }
file == 2 { count[get_phones()]++; next }
$1 == 0 { print 0, 1, 0, 0, half; print 0, 2, 0, 0, half
  print 2, 3, 1, 0; print 3, 1, disambig[last], 0; next }
{ phones = get_phones(); if (count[phones] > 1) $0 = $0 " " disambig[++used[phones]]
  source = 1; word = $1
  for (i = 3; i < NF; i++) { print source, ++state, $i, word; source = state; word = 0 }
  print source, 1, $NF, word, half; print source, 2, $NF, word, half }
END { print 1 }' disambig.int align_lexicon.int sorted_lexicon.int"""
_CONTEXT = "fstcomposecontext --context-size=3 --central-position=1 --read-disambig-syms=disambig.int"
_COMPILE_ARPA = "arpa2fst --disambig-symbol='#0' --read-symbol-table=words.txt"
_MAKE_H = "make-h-transducer ilabels tree final.mdl {out}"

INPUTS = {
    "big.arpa": "gunzip -c big.arpa.gz >{out}",
    "disambig.int": "awk '/^#/ { print $2 }' phones.txt >{out}",
    "backoff_phone.int": "head -n 1 disambig.int >{out}",
    "backoff_word.int": "awk '$1 == \"#0\" { print $2 }' words.txt >{out}",
    "sorted_lexicon.int": "sort -s -n -k 1,1 align_lexicon.int >{out}",
    "L_no_loops.fst": f"{_LEXICON} | fstcompile | fstarcsort --sort_type=olabel >{{out}}",
    "L_disambig.fst": "fstaddselfloops backoff_phone.int backoff_word.int L_no_loops.fst {out}",
    "LG_composed.fst": "fsttablecompose L_disambig.fst G.fst {out}",
    "LG_determinized.fst": "fstdeterminizestar --use-log=true LG_composed.fst {out}",
    "LG_minimized.fst": "fstminimizeencoded LG_determinized.fst {out}",
    "LG.fst": "fstpushspecial LG_minimized.fst {out}",
    "CLG.fst": f"{_CONTEXT} /dev/null LG.fst {{out}}",
    "ilabels": f"{_CONTEXT} {{out}} LG.fst /dev/null",
    "Ha.fst": _MAKE_H,
    "Ha_disambig.int": "make-h-transducer --disambig-syms-out={out} ilabels tree final.mdl /dev/null",
    "HCLG_composed.fst": "fsttablecompose Ha.fst CLG.fst {out}",
    "HCLG_determinized.fst": "fstdeterminizestar --use-log=true HCLG_composed.fst {out}",
    "HCLG_epsilons.fst": "fstrmsymbols Ha_disambig.int HCLG_determinized.fst {out}",
    "HCLG_unminimized.fst": "fstrmepslocal HCLG_epsilons.fst {out}",
    "HCLGa.fst": "fstminimizeencoded HCLG_unminimized.fst {out}",
}


def read_windows(fst: Path) -> list[bytes]:
    """Reads the binary phone windows that were written beside `fst`."""
    data, position, windows = Path(f"{fst}.ilabels").read_bytes(), 7, []
    while position < len(data):
        end = position + 5 + 4 * struct.unpack_from("<xi", data, position)[0]
        windows.append(data[position:end])
        position = end
    return windows


def compare_context_fsts(actual: Path, expected: Path) -> Agreement:
    return compare_fsts(actual, expected, read_windows)


ROWS = [
    Row(f"{_COMPILE_ARPA} big.arpa {{out}}", compare_fsts),
    Row(INPUTS["L_disambig.fst"], compare_fsts),
    Row(INPUTS["LG_composed.fst"], compare_fsts, variant="LG"),
    Row(INPUTS["LG_determinized.fst"], compare_fsts, variant="LG"),
    Row(INPUTS["LG_minimized.fst"], compare_fsts, variant="LG"),
    Row(INPUTS["LG.fst"], compare_fsts),
    Row(f"{_CONTEXT} - LG.fst {{out}} >{{out}}.ilabels", compare_context_fsts),
    Row("tree-info tree >{out}", compare_bytes),
    Row("am-info final.mdl >{out}", compare_bytes),
    Row(_MAKE_H, compare_fsts),
    Row(INPUTS["HCLG_composed.fst"], compare_fsts, variant="HCLG"),
    Row(INPUTS["HCLG_determinized.fst"], compare_fsts, variant="HCLG"),
    Row(INPUTS["HCLG_epsilons.fst"], compare_fsts),
    Row(INPUTS["HCLG_unminimized.fst"], compare_fsts),
    Row(INPUTS["HCLGa.fst"], compare_fsts, variant="HCLG"),
    Row("fstisstochastic --delta=10 HCLGa.fst >{out}", make_numeric_comparison(1e-4)),
    Row("add-self-loops --self-loop-scale=0.1 final.mdl HCLGa.fst {out}", compare_fsts),
    Row(
        "compile-graph --read-disambig-syms=disambig.int tree final.mdl L_disambig.fst G.fst {out}",
        compare_fsts,
    ),
]
