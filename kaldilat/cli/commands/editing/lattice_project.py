from kaldilat.algorithms.editing.relabel import project_on_ids, project_on_words
from kaldilat.cli.command import kaldi_command
from kaldilat.cli.options import arguments, option
from kaldilat.cli.run import Run
from kaldilat.formats.lattice import LATTICE


@kaldi_command(example="ark:1.lats ark:words.lats")
@option("project-output", True, "Keep the words; false keeps the transition-ids.")
@arguments("lattice_rspecifier lattice_wspecifier")
def command(run: Run, project_output: bool, lattice_rspecifier: str, lattice_wspecifier: str) -> int:
    """Write non-compact lattices that have the words, or the transition-ids, on both sides."""
    project = project_on_words if project_output else project_on_ids
    return run.map_table(lattice_rspecifier, lattice_wspecifier, LATTICE, lambda _, lattice: project(lattice))
