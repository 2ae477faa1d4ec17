from kaldilat.cli.command import kaldi_command
from kaldilat.cli.options import arguments
from kaldilat.cli.run import Run
from kaldilat.formats.tree import read_tree
from kaldilat.tables.inputs import read_file


@kaldi_command(example="tree", threads=False)
@arguments("tree_rxfilename")
def command(run: Run, tree_rxfilename: str) -> int:
    """Print the number of pdfs, the context width and the central position of a decision tree."""
    tree = read_file(tree_rxfilename, read_tree)
    run.print_text(
        f"num-pdfs {tree.num_pdfs}\n"
        f"context-width {tree.context_width}\n"
        f"central-position {tree.central_position}\n"
    )
    return 0
