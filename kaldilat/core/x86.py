"""Detects the features of an x86-64 processor. setup.py builds this module for no other architecture."""

import cython
from cython.cimports.kaldilat.core.x86_builtins import AVX2, supports_feature


def has_avx2() -> cython.bint:
    return supports_feature(AVX2)
