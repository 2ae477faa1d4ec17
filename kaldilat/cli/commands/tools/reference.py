from kaldilat.cli.command import kaldi_command
from kaldilat.cli.reference_page import render_reference_page
from kaldilat.cli.run import Run
from kaldilat.tables.outputs import print_text


@kaldi_command(example="> commands.md", threads=False, is_tool=True)
def command(_: Run) -> int:
    """Print the reference of all commands as Markdown."""
    print_text(render_reference_page())
    return 0
