from kaldilat.cli.commands.decoding.gmm_latgen_faster import command

__all__ = ["command"]
