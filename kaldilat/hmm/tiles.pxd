# The block of a matrix product whose sums stay in registers: 12 of the 16 that AVX2 has.

cdef enum:
    TILE_ROWS = 4
    PANEL_WIDTH = 24
    TILE_SIZE = 96

ctypedef float[TILE_SIZE] Tile
