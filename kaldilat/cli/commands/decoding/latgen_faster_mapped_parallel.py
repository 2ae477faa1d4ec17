from kaldilat.cli.commands.decoding.latgen_faster_mapped import command

__all__ = ["command"]
