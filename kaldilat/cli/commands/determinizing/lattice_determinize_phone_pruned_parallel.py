from kaldilat.cli.commands.determinizing.lattice_determinize_phone_pruned import command

__all__ = ["command"]
