"""HTK's Standard Lattice Format, as the chapter of that name in the HTK Book defines it."""
