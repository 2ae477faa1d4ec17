from kaldilat.cli.commands.paths.lattice_to_nbest import command

__all__ = ["command"]
