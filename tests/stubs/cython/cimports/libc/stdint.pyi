from typing import TypeAlias

int64_t: TypeAlias = int
uint64_t: TypeAlias = int
uintptr_t: TypeAlias = int
