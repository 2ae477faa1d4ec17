"""Kaldi's numeric constants and rounding. Results match only if options such as scales are float32."""

INT_MAX = 2**31 - 1
# Costs this close count as equal in determinization, minimization and keyword indexes.
DELTA = 1 / 1024
# The memory use, in bytes, above which determinization reduces its beam.
DEFAULT_MAX_MEM = 50_000_000


def to_float32(value: float) -> float:
    # The array module would do, but it imports `collections`, which start-up cannot afford.
    buffer = memoryview(bytearray(4)).cast("f")
    buffer[0] = value
    return buffer[0]
