"""The nnet3 decoders, on a network made from the data's GMMs. egs/benchmark/nnet3.py times real networks."""

import shlex
from pathlib import Path

from egs.benchmark.row import Row
from egs.benchmark.rows.decoding import FASTER, compare_best_costs

SCRIPT = shlex.quote(str(Path(__file__).parents[1] / "gmms_as_network.py"))

INPUTS = {"network.mdl": f'"$KALDILAT_PYTHON" -P {SCRIPT} final.mdl {{out}}'}

ROWS = [
    Row(
        f"{program} {FASTER} network.mdl HCLG.fst ark:feats.ark ark:{{out}}",
        compare_best_costs,
        min_agreement=0.95,
    )
    for program in ("nnet3-latgen-faster", "nnet3-latgen-faster-parallel", "nnet3-latgen-faster-looped")
]
