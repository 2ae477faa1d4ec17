"""Operations on two or more lattices, or on a lattice and an FST."""
