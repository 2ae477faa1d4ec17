import os
import shlex
import sys
from pathlib import Path

import kaldilat
from kaldilat.cli.command import kaldi_command
from kaldilat.cli.run import Run
from kaldilat.tables.outputs import print_text


@kaldi_command(example=">> path.sh", threads=False, is_tool=True)
def command(_: Run) -> int:
    """Print the line that puts kaldilat ahead of Kaldi in a recipe.

    Run it once, adding its output to the end of path.sh. The directory that it puts on PATH holds only
    kaldilat's commands, so the recipe keeps its own python.
    """
    package = Path(os.path.abspath(kaldilat.__file__)).parent
    launchers = package / "bin" if (package / "bin").is_dir() else package.parent / "bin"
    python, directory = shlex.quote(sys.executable), shlex.quote(str(launchers))
    # The file's last line may lack its newline.
    print_text(f'\nexport KALDILAT_PYTHON={python} PATH={directory}:"$PATH"\n')
    return 0
