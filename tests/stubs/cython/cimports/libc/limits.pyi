INT_MAX: int
UINT_MAX: int
