from kaldilat.cli.command import kaldi_command
from kaldilat.cli.options import arguments
from kaldilat.cli.run import Run
from kaldilat.formats.transition_model import read_transition_model
from kaldilat.tables.inputs import read_file


@kaldi_command(example="final.mdl", threads=False)
@arguments("model_rxfilename")
def command(run: Run, model_rxfilename: str) -> int:
    """Print the numbers of phones, pdfs, transition-ids and transition-states of any acoustic model."""
    model = read_file(model_rxfilename, read_transition_model)
    run.print_text(
        f"number of phones {len(model.topology)}\n"
        f"number of pdfs {model.num_pdfs}\n"
        f"number of transition-ids {model.num_transition_ids}\n"
        f"number of transition-states {model.num_transition_states}\n"
    )
    return 0
