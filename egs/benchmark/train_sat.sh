#!/usr/bin/env bash
# Trains speaker-adapted models with Kaldi's scripts, on every other speaker of a recipe's data/test.
# Usage: train_sat.sh FOLD, which is 0 or 1, in a recipe with exp/tri.
# It writes exp/{deltas,lda}FOLD with their graphs, and the other speakers' features to data/heldoutFOLD.
set -e
. ./path.sh
fold=$1
sizes="200 1200"

awk "NR % 2 != $fold" data/test/spk2utt >speakers
utils/subset_data_dir.sh --spk-list speakers data/test "data/heldout$fold"
awk "NR % 2 == $fold" data/test/spk2utt >speakers
utils/subset_data_dir.sh --spk-list speakers data/test "data/train$fold"
data="data/train$fold data/lang"
steps/align_si.sh --nj 1 $data exp/tri "exp/ali$fold"
iterations=(--num-iters 14 --max-iter-inc 10 --realign-iters 8)
steps/train_sat.sh "${iterations[@]}" $sizes $data "exp/ali$fold" "exp/deltas$fold"
steps/train_lda_mllt.sh "${iterations[@]}" --mllt-iters "2 4" --splice-opts "--left-context=3 --right-context=3" \
  $sizes $data "exp/ali$fold" "exp/mllt$fold"
steps/train_sat.sh "${iterations[@]}" $sizes $data "exp/mllt$fold" "exp/lda$fold"
for model in "exp/deltas$fold" "exp/lda$fold"; do
  utils/mkgraph.sh data/lang "$model" "$model/graph"
done
