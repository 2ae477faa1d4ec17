"""The public API, which `kaldilat` exports.

It is pure Python around the compiled kernels, which do not validate their arguments. Every argument is
validated here, and no compiled type appears in a public signature.
"""

from kaldilat.core.memory import keep_freed_memory

keep_freed_memory()
