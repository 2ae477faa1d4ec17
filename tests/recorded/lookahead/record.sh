#!/bin/sh
# Makes the files of this folder with OpenFst, as utils/mkgraph_lookahead.sh would, for the fuzzer's tiny model.
# Its programs and Kaldi's must be on PATH, and its lib/fst folder on LD_LIBRARY_PATH.
set -eu
cd "$(dirname "$0")"
lines() { tr ';' '\n'; }
printf '<eps> 0\nb 1\nba 2\na 3\nab 4\n' >original.txt

# A tree of the four words, with silence. `ab` may also be said as `b`, and 7 and 8 tell those two apart.
echo '0 1 2 <eps> 1;1 1 1 <eps>;1 0 7 <eps>;0 2 4 <eps>;2 2 3 <eps> 0.5;2 0 7 a;2 3 6 ab;3 3 5 <eps>;3 0 7 <eps>;'\
'0 4 6 <eps>;4 4 5 <eps> 0.25;4 0 7 b;4 0 8 ab 2;4 5 4 ba;5 5 3 <eps>;5 0 7 <eps>;0' | lines |
  fstcompile --osymbols=original.txt | fstarcsort --sort_type=olabel |
  fstconvert --fst_type=olabel_lookahead --save_relabel_opairs=pairs >HCLr.fst
printf '7\n8\n' >disambig_tid.int
awk 'NR == FNR { new[$1] = $2; next } { print $1, new[$2] + 0 }' pairs original.txt >words.txt

# State 0 follows <s>, 1 has the unigrams, 2 follows `a`, 3 `b`, 4 `a b`, and 5 `<s> a`.
echo '0 1 <eps> 0.5;0 5 a 0.25;1 2 a 1;1 3 b 1.5;1 1 ab 2;1 1 ba 3;1 2;2 1 <eps> 0.75;2 4 b 0.5;2 1 ba 1;'\
'3 1 <eps> -0.25;3 2 a 3;3 0.5;4 3 <eps> 1;4 2 a 0.125;5 2 <eps> 0.25;5 4 b 0.125;5 1' | lines |
  fstcompile --acceptor --isymbols=words.txt --keep_isymbols | fstsymbols --osymbols=words.txt |
  fstarcsort --sort_type=ilabel | fstconvert --fst_type=ngram >Gr.fst

fstprint --numeric Gr.fst >Gr.txt
fstcompose HCLr.fst Gr.fst | fstrmsymbols disambig_tid.int | fstconvert --fst_type=const >HCLG.fst
rm original.txt pairs
(cd ../../.. && .venv/bin/python -c 'from tests.support.fixtures import MODEL_TEXT; print(MODEL_TEXT)') | gmm-copy - final.mdl
