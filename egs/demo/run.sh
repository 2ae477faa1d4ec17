#!/usr/bin/env bash
# Turns twenty recorded travel requests into transcripts, a subtitle and keyword hits. Then it decodes a
# noisier take of them with the Kaldi-named commands, and prunes, composes and rescores those lattices.
# Needs Python 3.15 or later and a C++ compiler. Results and logs go to exp/, or to the directory $1.
# With KALDILAT_PYTHON set, as `kaldilat env` sets it, the commands on PATH are used and nothing is built.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
if [ -z "${KALDILAT_PYTHON:-}" ]; then
  "$here/../install.sh"
  eval "$("$here/../../bin/kaldilat" env)"
fi
data=$here/data
mkdir -p "${1:-$here/exp}"
cd "${1:-$here/exp}"
exec 3>&2 2>log
trap '{ echo "The demo failed; the end of $PWD/log says why:"; tail -n 5 log; } >&3' ERR

print_heading() { printf '\n== %s\n' "$1"; }
get_word_id() { awk -v word="$1" '$1 == word { print $2 }' "$data/words.txt"; }
map_ids_to_words() { awk 'NR == FNR { word[$2] = $1; next } { for (i = 2; i <= NF; i++) $i = word[$i]; print }' "$data/words.txt" -; }
print_best_words() { lattice-best-path --acoustic-scale="$1" ark:- ark,t:- | map_ids_to_words; }
print_wer() { compute-wer "ark:$data/text" "ark:$1" | sed -n 1p; }
compare_transcripts() {
  paste -d '\n' <(sed 's/^[^ ]*/ref:/' "$data/text") <(sed 's/^[^ ]*/hyp:/' "$1") | sed -n 1,6p
  print_wer "$1"
}

print_heading "From recordings to words: kaldilat decode"
kaldilat decode "$data" "$data/audio" --out decode --overwrite >hypotheses.txt
compare_transcripts hypotheses.txt

print_heading "A subtitle: kaldilat transcribe"
kaldilat transcribe --only rms0-test0001 decode talk.srt
cat talk.srt

print_heading "Keyword hits, also of a word that the transcripts missed: kaldilat search"
kaldilat search decode "quiet car" detroit
echo "detroit is in $(grep -c detroit "$data/text") references and $(grep -c detroit hypotheses.txt) hypotheses"

print_heading "Decoding the features of a noisier take: gmm-compute-likes | latgen-simple"
gmm-compute-likes "$data/final.mdl" "ark:$data/feats.ark" ark:- |
  latgen-simple --acoustic-scale=0.0833 --beam=16 --lattice-beam=8 --allow-partial \
    "$data/final.mdl" "$data/HCLG.fst" ark:- ark:lat.ark
print_best_words 0.0714 <lat.ark >first.txt
compare_transcripts first.txt

print_heading "The three best paths of the first utterance: lattice-nbest"
lattice-nbest --n=3 --acoustic-scale=0.0714 ark:lat.ark ark:- | print_best_words 1 | sed -n 1,3p

print_heading "Counting the grammar twice: lattice-prune | lattice-compose | lattice-best-path"
lattice-prune --acoustic-scale=0.0714 --beam=6 ark:lat.ark ark:- |
  lattice-compose --phi-label="$(get_word_id '#0')" ark:- "$data/G.fst" ark:- |
  print_best_words 0.1 >composed.txt
print_wer composed.txt

print_heading "Rescoring with the larger language model: lattice-lmrescore-pruned"
arpa-to-const-arpa --word-symbol-table="$data/words.txt" "$data/big.arpa.gz" big.carpa
lattice-lmrescore-pruned --acoustic-scale=0.0714 --add-const-arpa "$data/G.fst" big.carpa ark:lat.ark ark:- |
  print_best_words 0.0714 >rescored.txt
echo "before: $(print_wer first.txt)"
echo "after:  $(print_wer rescored.txt)"
