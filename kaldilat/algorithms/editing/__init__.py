"""Operations on the topology or labels of one lattice."""
