"""Exports a decode directory's lattices as SLF or k2 text, and imports such files into a Kaldi table."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from kaldilat.algorithms.scales import Scales
from kaldilat.core.errors import KaldilatError
from kaldilat.core.lattice import Lattice
from kaldilat.core.symbols import SymbolTable
from kaldilat.core.topology import trim
from kaldilat.formats.k2.reader import read_k2
from kaldilat.formats.k2.writer import encode_k2
from kaldilat.formats.lattice import COMPACT_LATTICE
from kaldilat.formats.slf.header import SlfOptions
from kaldilat.formats.slf.reader import read_slf
from kaldilat.formats.slf.words import WordIdMapper
from kaldilat.formats.slf.writer import encode_slf
from kaldilat.formats.symbols import encode_symbol_table, read_symbol_table
from kaldilat.pipelines.convert.external_formats import ExternalReader, Parser, write_external_lattices
from kaldilat.pipelines.selection import select_utterance
from kaldilat.recipe.decode_dir.alignment import MAX_EXPAND
from kaldilat.recipe.decode_dir.directory import DecodeDir
from kaldilat.recipe.discovery import FEATURE_SHIFT
from kaldilat.runtime.reporter import format_parameter, warn
from kaldilat.runtime.result import NO_PATH, SkipUtterance
from kaldilat.runtime.runner import Runner
from kaldilat.tables.inputs import read_file
from kaldilat.tables.output_guard import LATTICES, SYMBOLS, check_output
from kaldilat.tables.outputs import Output
from kaldilat.tables.overwrite import check_outputs
from kaldilat.tables.specifiers import is_specifier
from kaldilat.tables.writer import TableWriter


class ConvertOptions(NamedTuple):
    """The options of `kaldilat convert`, under the same names."""

    utterance: str
    scales: Scales
    lang: str
    word_symbol_table: str
    model: str
    aligned: bool
    frame_shift: float
    align: bool
    words_on_nodes: bool
    times: bool
    node_times: str
    posterior_scale: float
    map_oov: str
    write_symbol_table: str
    acceptor: bool


def export_lattices(directory: DecodeDir, format: str, destination: str, options: ConvertOptions) -> None:
    align = directory.alignment.create_aligner(max_expand=MAX_EXPAND) if options.align else None
    symbols = directory.words.try_read_symbols() if format == "slf" else None
    if format == "slf" and not directory.frame_rate.shift:
        parameter = format_parameter("frame_shift")
        warn(f"the nodes get no times, since the frame shift is unknown; give {parameter}")

    def encode_lattice(key: str, lattice: Lattice) -> bytes:
        if align:
            lattice, warning = align(lattice)
            if warning:
                warn(f"utterance {key}: {warning}")
        lattice = trim(options.scales.scale_lattice(lattice))
        if format == "k2":
            return encode_k2(lattice, acceptor=options.acceptor)
        if lattice.num_states == 0:
            raise SkipUtterance(NO_PATH)
        shift = directory.frame_rate.shift
        return encode_slf(key, lattice, symbols, frame_shift=shift, words_on_nodes=options.words_on_nodes)

    entries = select_utterance(directory.read_lattices(unique=False), options.utterance)
    encoded = directory.map_utterances(entries, encode_lattice)
    write_external_lattices(encoded, destination, format, directory.files)


def import_lattices(
    runner: Runner, inputs: Sequence[str], format: str, destination: str, options: ConvertOptions
) -> None:
    """Writes the lattices of the files or directories `inputs` to `destination`, a path or a wspecifier."""
    reader = ExternalReader(inputs, format)
    symbols = SymbolTable({"<eps>": 0}) if options.write_symbol_table else None
    if options.word_symbol_table:
        symbols = read_file(options.word_symbol_table, read_symbol_table)
    parser = _create_parser(format, symbols, options)
    check_outputs(reader.names, [destination, options.write_symbol_table])
    check_output(destination, [options.word_symbol_table], kind=LATTICES)
    check_output(options.write_symbol_table, kind=SYMBOLS)
    entries = iter(select_utterance(reader.read(parser), options.utterance))
    # An output command is not started if the first input is unreadable.
    entries = itertools.chain([next(entries)], entries)
    wspecifier = destination if is_specifier(destination) else f"ark:{destination}"
    gzipped = destination.endswith(".gz") and wspecifier != destination
    with TableWriter(wspecifier, COMPACT_LATTICE, gzipped, atomic=True) as writer:
        for key, lattice in runner.map_utterances(entries, lambda _, raw: options.scales.scale_lattice(raw)):
            if lattice.num_states == 0:
                warn(f"utterance {key} has no complete path")
            writer.write(key, lattice)
        if options.write_symbol_table and symbols is not None:
            with Output(options.write_symbol_table, atomic=True) as output:
                output.write(encode_symbol_table(symbols))


def _create_parser(format: str, symbols: SymbolTable | None, options: ConvertOptions) -> Parser:
    if format == "k2":
        return lambda source: (("", lattice) for lattice in read_k2(source, acceptor=options.acceptor))
    if options.map_oov and options.write_symbol_table:
        parameters = map(format_parameter, ["map_oov", "write_symbol_table"])
        raise KaldilatError(f"give {' or '.join(parameters)}, not both")
    word_ids = WordIdMapper(symbols, unknown=options.map_oov, grow=bool(options.write_symbol_table))
    frame_shift = (options.frame_shift or FEATURE_SHIFT) if options.times else 0
    slf_options = SlfOptions(frame_shift, options.node_times, options.posterior_scale)
    return lambda source: read_slf(source, word_ids, slf_options)
