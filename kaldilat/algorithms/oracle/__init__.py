"""The path of a lattice that is closest to a reference, by an edit-distance table over the states."""
