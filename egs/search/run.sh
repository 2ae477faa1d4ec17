#!/usr/bin/env bash
# Measures the recall and precision of `kaldilat search` on best paths, 10-best lists and lattices.
# Usage: egs/search/run.sh [DATA [ACOUSTIC_SCALE]]     DATA is a directory like egs/demo/data, the default.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
data=${1:-$root/egs/demo/data}
scale=--acoustic-scale=${2:-0.0714}
export PATH=$root/bin:$PATH LC_ALL=C
temp_dir=$(mktemp -d)
trap 'status=$?; [ $status = 0 ] || cat "$temp_dir/log" >&2; rm -r "$temp_dir"' EXIT

# The terms are the transcripts' words of five letters or more, and their pairs of adjacent such words.
awk 'NR == FNR { if (length($1) >= 5) selected[$1]; next }
  { for (i = 2; i <= NF; i++) if ($i in selected) { print $i; if ($(i + 1) in selected) print $i, $(i + 1) } }' \
  "$data/words.txt" "$data/text" 2>"$temp_dir/log" | sort -u >"$temp_dir/terms"

read_lattices() { gunzip -c "$data"/lat.*.gz; }
search_terms() {
  kaldilat search "$scale" --model="$data/final.mdl" --word-boundary="$data/word_boundary.int" \
    --terms-file="$temp_dir/terms" "$data/words.txt" - "$@"
}
{
  read_lattices | lattice-1best "$scale" ark:- ark:- | search_terms >"$temp_dir/best path"
  read_lattices | lattice-to-nbest "$scale" --n=10 ark:- ark:- | search_terms --nbest-lists >"$temp_dir/10-best"
  read_lattices | search_terms >"$temp_dir/lattice"
} 2>"$temp_dir/log"

# Transcripts have no times, so a hit is correct while its utterance has an unmatched occurrence of the term.
score_hits() {
  awk -v name="$1" -v threshold="$2" '
    FILENAME == ARGV[1] { terms[$0]; next }
    FILENAME == ARGV[2] {
      for (i = 2; i <= NF; i++) {
        if ($i in terms) { unmatched[$1, $i]++; occurrences[1]++ }
        if (($i " " $(i + 1)) in terms) { unmatched[$1, $i " " $(i + 1)]++; occurrences[2]++ }
      }
      next
    }
    FNR > 1 && $4 >= threshold { hits[NF - 4]++; correct[NF - 4] += unmatched[$1, NF == 5 ? $5 : $5 " " $6]-- > 0 }
    function format_percent(count, total) { return total ? sprintf("%.1f%%", 100 * count / total) : "-" }
    END {
      printf "| %s | %s", name, threshold
      for (n = 1; n <= 2; n++) printf " | %s | %s", format_percent(correct[n], occurrences[n]), format_percent(correct[n], hits[n])
      print " |"
    }' "$temp_dir/terms" "$data/text" "$temp_dir/$1"
}
echo "$(grep -vc ' ' "$temp_dir/terms") words and $(grep -c ' ' "$temp_dir/terms") phrases."
echo
echo "| Searched | Lowest posterior | Words: recall | precision | Phrases: recall | precision |"
echo "|---|--:|--:|--:|--:|--:|"
score_hits "best path" 0
for source in 10-best lattice; do
  for threshold in 0.5 0.1 0.01 0; do score_hits "$source" "$threshold"; done
done
