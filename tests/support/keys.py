"""Table keys that have a meaning in a path, a wxfilename or a shell, or exceed the length of a file name."""

SPECIAL_KEYS = [
    *("a|b", "|touch", "false|", "-", "-x", "a:123", "x,ark:y", ".", "..", "../up", "%2E", "a.gz", "$(x)*"),
    *("caf\udce9", "long" * 80 + "1", "long" * 80 + "2", "長" * 100),
]
