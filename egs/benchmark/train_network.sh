#!/usr/bin/env bash
# Trains an nnet3 model briefly with Kaldi, to give it batch-norm statistics, priors and an output layer.
# Usage: train_network.sh KALDI_ROOT CONFIG OUTPUT [EPOCHS]
# CONFIG is an .xconfig or an nnet3 .config, in which NUM_PDFS stands for the number of pdfs. The current
# directory holds transitions.mdl, train.ark (features), pdfs.ark and, if the network takes them, ivectors.ark.
set -euo pipefail
root=$1 config=$2 output=$3 epochs=${4:-1}
temp_dir=$(mktemp -d)
trap 'rm -r "$temp_dir"' EXIT
for file in transitions.mdl train.ark pdfs.ark ivectors.ark; do ln -s "$PWD/$file" "$temp_dir"; done
ln -s "$root/egs/wsj/s5/steps" "$temp_dir"
num_pdfs=$(am-info transitions.mdl | awk '/pdfs/ { print $NF }')
sed "s/NUM_PDFS/$num_pdfs/g" "$config" >"$temp_dir/final.config"

(
  cd "$temp_dir"
  ivectors=() spliced=$((3 * $(feat-to-dim ark:train.ark -)))
  if grep -q name=ivector final.config; then
    ivectors=(--online-ivectors=ark:ivectors.ark --online-ivector-period=10)
    spliced=$((spliced + $(feat-to-dim ark:ivectors.ark -)))
  fi
  # A substitute for the transform that recipes estimate on three frames and an i-vector.
  awk -v n=$spliced 'BEGIN { print "["; for (i = 0; i < n; i++) { for (j = 0; j <= n; j++)
    printf "%g ", (i == j) / 10 + sin(i * n + j * j) / n; print "" } print "]" }' >lda.mat
  if [[ $config == *.xconfig ]]; then
    mv final.config network.xconfig
    python3 steps/nnet3/xconfig_to_configs.py --xconfig-file network.xconfig --config-dir . >&2
  fi
  nnet3-init --srand=1 final.config 0.raw
  contexts=$(nnet3-info 0.raw | awk '/^(left|right)-context:/ { sub(":", ""); print "--" $1 "=" $2 }')
  # shellcheck disable=SC2086
  ali-to-post ark:pdfs.ark ark:- |
    nnet3-get-egs --num-pdfs="$num_pdfs" --num-frames=18 $contexts "${ivectors[@]}" ark:train.ark ark:- ark:- |
    nnet3-shuffle-egs ark:- ark:- | nnet3-merge-egs --minibatch-size=8 ark:- ark:egs.ark
  nnet3-train --use-gpu=no "nnet3-copy --learning-rate=0.004 0.raw -|" \
    "ark:for _ in \$(seq $epochs); do cat egs.ark; done|" 1.raw
  awk -v n="$num_pdfs" 'BEGIN { printf "["; for (i = 0; i < n; i++) printf " %d", 1 + i % 3; print " ]" }' >counts
  nnet3-copy --edits='set-dropout-proportion name=* proportion=0.1' 1.raw - |
    nnet3-am-init transitions.mdl - - | nnet3-am-adjust-priors - counts final.mdl
)
mv "$temp_dir/final.mdl" "$output"
