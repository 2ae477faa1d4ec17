"""The library's counterpart of nnet3-compute, with the same arguments. It writes the first utterance only."""

import sys
from pathlib import Path

import kaldilat
from kaldilat.formats.matrix import MATRIX


def main(*arguments: str) -> None:
    *option_arguments, model_file, features, output = arguments
    options = dict(argument[2:].replace("-", "_").split("=") for argument in option_arguments)
    ivectors = dict(kaldilat.read_matrices(options.pop("online_ivectors")))
    period = int(options.pop("online_ivector_period"))
    model = kaldilat.Model(model_file, **{name: int(value) for name, value in options.items()})
    for index, (key, frames) in enumerate(kaldilat.read_matrices(features)):
        scores = model.log_likelihoods(frames, ivectors=ivectors[key], ivector_period=period)
        if index == 0:
            Path(output).write_bytes(f"{key} ".encode() + MATRIX.encode(scores, True))


if __name__ == "__main__":
    main(*sys.argv[1:])
