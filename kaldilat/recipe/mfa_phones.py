"""The phone table of an MFA model, which early versions do not store."""

from collections.abc import Collection

from kaldilat.core.errors import FormatError
from kaldilat.core.symbols import SymbolTable
from kaldilat.formats.mfa_metadata import MfaMetadata
from kaldilat.formats.word_boundaries import POSITION_BY_SUFFIX
from kaldilat.hmm.topology import Topology

# Version 1 has this third silence phone.
SHORT_PAUSE = "sp"


def derive_phone_table(metadata: MfaMetadata, topology: Topology) -> SymbolTable:
    """Numbers the sorted silence phones, then the other sorted phones, as MFA does.

    The metadata does not always tell whether there are word positions or a short pause, but each combination
    gives another number of phones.
    """
    silences = {metadata.silence_phone, metadata.oov_phone}
    for silence_names in (silences, silences | {SHORT_PAUSE}):
        speech_names = sorted(set(metadata.phones) - silence_names - {"<eps>"})
        for suffixes in ([], list(POSITION_BY_SUFFIX)):
            names = [name + suffix for name in sorted(silence_names) for suffix in ["", *suffixes]]
            names += [name + suffix for name in speech_names for suffix in suffixes or [""]]
            if topology.keys() == set(range(1, len(set(names)) + 1)):
                return SymbolTable({name: phone for phone, name in enumerate(["<eps>", *names])})
    raise FormatError(
        f"the metadata lists {len(metadata.phones)} phones, which do not give the {len(topology)} phones "
        "of the acoustic model, and there is no phones.txt"
    )


def check_phone_table(table: SymbolTable, metadata: MfaMetadata, topology: Topology) -> None:
    if unnamed := topology.keys() - table.symbols.keys():
        raise FormatError(f"the phone table has no name for the acoustic model's phone {min(unnamed)}")
    if table.ids.get(metadata.silence_phone) not in topology:
        raise FormatError(f"the acoustic model lacks the silence phone {metadata.silence_phone[:80]!r}")


def find_silence_phones(table: SymbolTable, metadata: MfaMetadata, phones: Collection[int]) -> set[int]:
    """Returns the phones of silence and of unknown words, in all word positions."""
    names = {metadata.silence_phone, metadata.oov_phone} | ({SHORT_PAUSE} - set(metadata.phones))
    variants = {name + suffix for name in names for suffix in ["", *POSITION_BY_SUFFIX]}
    return {phone for phone in phones if table.symbols[phone] in variants}
