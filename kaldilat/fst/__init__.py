"""Operations on weighted FSTs, which may be cyclic."""
