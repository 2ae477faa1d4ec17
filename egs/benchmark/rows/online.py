"""Online decoding of the demo's recordings, on a network made from the data's GMMs."""

import shlex
from pathlib import Path

from egs.benchmark.row import Row
from egs.benchmark.rows.decoding import SCALE, compare_best_costs

DIRECTORY = shlex.quote(str(Path(__file__).parents[1]))
# The means of the demo's MFCCs, which online CMVN starts from.
MEANS = "96 -21 3 -1 0 -5 -4 -6 -3 -1 0 -2 -3"

INPUTS = {
    "online.mdl": f'"$KALDILAT_PYTHON" -P {DIRECTORY}/gmms_as_network.py final.mdl {{out}} --add-deltas',
    "online_spk2utt": f"head -n $(wc -l <text) {DIRECTORY}/../demo/data/text | "
    "awk '{ print $1, $1 }' >{out}",
    "online_wav.ark": f'"$KALDILAT_PYTHON" -P {DIRECTORY}/wav_archive.py online_spk2utt {{out}}',
    "online_mfcc.conf": "printf -- '--use-energy=false\\n--dither=0\\n' >{out}",
    "online_cmvn.conf": "echo --global-frames=100 >{out}",
    "online_cmvn.stats": f"printf '[\\n {MEANS} 1\\n{' 0' * 14} ]\\n' >{{out}}",
}

ROWS = [
    Row(
        f"online2-wav-nnet3-latgen-faster --acoustic-scale={SCALE} --beam=13 --max-active=7000 "
        "--lattice-beam=6 --mfcc-config=online_mfcc.conf --cmvn-config=online_cmvn.conf "
        "--global-cmvn-stats=online_cmvn.stats online.mdl HCLG.fst ark:online_spk2utt ark:online_wav.ark "
        "ark:{out}",
        compare_best_costs,
        min_agreement=0.95,
    )
]
