"""A long fuzzing run; `run.sh` starts it under the sanitizers."""

import os
import re
import tempfile
from pathlib import Path

import click

from tests.fuzz.cases import fuzz_command, fuzz_parser
from tests.fuzz.parsers import TARGETS
from tests.support.invocations import get_invocations

# Lattices reach the most code, so they get as many cases as the other targets together. Few mutated networks
# can still be read and run, so they get more too.
CASE_WEIGHTS = dict.fromkeys(TARGETS, 1) | {"lattice": len(TARGETS) - 1, "nnet3": 3}


@click.command()
@click.option("--parser-cases", default=100_000, help="The total over all parsers.")
@click.option("--command-cases", default=0, help="The total over all commands.")
@click.option("--first", default=0, help="The seed of each target's first case.")
@click.option("--only", default="", help="A regular expression for the targets and commands to run.")
@click.option("--log", default="last-case", type=Path, help="The file that records the current case.")
def main(parser_cases, command_cases, first, only, log):
    for name in filter(re.compile(only).search, TARGETS):
        seeds = range(first, first + -(-parser_cases * CASE_WEIGHTS[name] // sum(CASE_WEIGHTS.values())))
        if seeds:
            print(f"{name}: {len(seeds)} cases, {fuzz_parser(name, seeds, log)} parsed", flush=True)
    if command_cases:
        os.environ.pop("LD_PRELOAD", None)  # the shell's programs must run without the sanitizer
        seeds = range(first, first + -(-command_cases // len(get_invocations())))
        with tempfile.TemporaryDirectory() as directory:
            for call in get_invocations():
                if re.search(only, call.name):
                    num_succeeded = fuzz_command(call, seeds, Path(directory), log.absolute())
                    print(f"{call.name}: {len(seeds)} cases, {num_succeeded} succeeded", flush=True)


main()
