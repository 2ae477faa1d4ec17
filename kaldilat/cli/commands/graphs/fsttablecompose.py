from kaldilat.cli.command import kaldi_command
from kaldilat.cli.options import arguments, option
from kaldilat.cli.run import Run
from kaldilat.core.errors import KaldilatError
from kaldilat.core.fst import Fst
from kaldilat.formats.fst import FST
from kaldilat.formats.fst_header import check_matching_tables
from kaldilat.fst.compose import LeftOperand, compose
from kaldilat.loaders.fst_file import FstFile, read_fst_file, write_fst_file
from kaldilat.runtime.result import SkipUtterance
from kaldilat.tables.specifiers import is_specifier

_UNUSED = "Accepted and unused: Kaldi's result does not depend on it either."


@kaldi_command(example="L_disambig.fst G.fst LG.fst")
@option("connect", True, "Remove the states that are on no successful path.")
@option("match-side", "left", _UNUSED, choices=("left", "right"), used=False)
@option(
    "compose-filter", "sequence", _UNUSED, choices=("alt_sequence", "auto", "match", "sequence"), used=False
)
@arguments("left_rxfilename! right_rxfilename! [fst_wxfilename]")
def command(run: Run, connect: bool, left_rxfilename: str, right_rxfilename: str, fst_wxfilename: str) -> int:
    """Compose two FSTs. Neither has to be sorted.

    Either may be an rspecifier, and the output is then a wspecifier. Two tables are joined by key, and a
    pair with an empty result is skipped.
    """
    is_left_table, is_right_table = is_specifier(left_rxfilename), is_specifier(right_rxfilename)
    if is_specifier(fst_wxfilename) != (is_left_table or is_right_table):
        raise KaldilatError("the output must be a table, such as ark:-, exactly if one of the inputs is")
    if is_left_table and is_right_table:

        def compose_pair(_: str, pair: tuple[Fst, Fst]) -> Fst:
            if (result := compose(pair[0], pair[1].copy(), trim=connect)).num_states == 0:
                raise SkipUtterance("the composition is empty")
            return result

        pairs = run.join_table(run.read_table(left_rxfilename, FST), run.open_lookup(right_rxfilename, FST))
        return run.write_results(pairs, compose_pair, fst_wxfilename, FST)
    if is_right_table:
        operand = LeftOperand(read_fst_file(left_rxfilename).fst)
        return run.map_table(
            right_rxfilename, fst_wxfilename, FST, lambda _, fst: compose(operand, fst, trim=connect)
        )
    if is_left_table:
        shared = read_fst_file(right_rxfilename).fst
        shared.sort_by_ilabel()
        return run.map_table(
            left_rxfilename, fst_wxfilename, FST, lambda _, fst: compose(fst, shared, trim=connect)
        )
    left, right = read_fst_file(left_rxfilename), read_fst_file(right_rxfilename)
    check_matching_tables(left.output_table, right.input_table)
    result = compose(left.fst, right.fst, trim=connect)
    write_fst_file(fst_wxfilename, FstFile(result, left.input_table, right.output_table))
    return 0
