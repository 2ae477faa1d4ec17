from kaldilat.cli.commands.decoding.nnet3_latgen_faster import command

__all__ = ["command"]
