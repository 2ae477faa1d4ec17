"""Builds decoding graphs: from directories, from FSTs, or one step at a time."""

from collections.abc import Iterable, Sequence

from kaldilat.core.rounding import INT_MAX
from kaldilat.formats.tree import read_tree
from kaldilat.fst.options import MAX_SCALE
from kaldilat.graph.compile import GraphCompiler, GraphOptions
from kaldilat.graph.context import PhoneWindows, compose_context
from kaldilat.graph.hmm_transducer import make_hmm_transducer
from kaldilat.graph.lexicon import MAX_SILENCE_PROBABILITY
from kaldilat.library.checks import (
    check_bool,
    check_float,
    check_int,
    check_iterable,
    check_labels,
    check_type,
)
from kaldilat.library.filenames import FileName, check_filename
from kaldilat.library.fsts import Fst
from kaldilat.library.models import Model, Unpicklable
from kaldilat.pipelines.make_graph import MakeGraphOptions, make_graph_directory
from kaldilat.tables.inputs import read_file


def make_graph(
    lang_dir: FileName,
    model_dir: FileName,
    graph_dir: FileName,
    *,
    lm: FileName | None = None,
    lexicon: FileName | None = None,
    sil_prob: float | None = None,
    lookahead: bool = False,
    remove_oov: bool = False,
    transition_scale: float = 1,
    self_loop_scale: float | None = None,
) -> None:
    """Writes a graph directory, like `kaldilat mkgraph`, whose options the keyword arguments are."""
    scales = _check_graph_options(transition_scale, self_loop_scale, None)
    options = MakeGraphOptions(
        lm=None if lm is None else check_filename("lm", lm),
        lexicon=None if lexicon is None else check_filename("lexicon", lexicon),
        sil_prob=None if sil_prob is None else check_float("sil_prob", sil_prob, 0, MAX_SILENCE_PROBABILITY),
        lookahead=check_bool("lookahead", lookahead),
        remove_oov=check_bool("remove_oov", remove_oov),
        transition_scale=scales.transition_scale,
        self_loop_scale=scales.self_loop_scale,
    )
    directories = {"lang_dir": lang_dir, "model_dir": model_dir, "graph_dir": graph_dir}
    lang_path, model_path, graph_path = map(check_filename, directories, directories.values(), strict=True)
    make_graph_directory(lang_path, model_path, graph_path, options)


def compile_graph(
    tree: Tree,
    model: Model,
    lexicon: Fst,
    grammar: Fst,
    *,
    disambig_syms: Iterable[int] = (),
    transition_scale: float = 1,
    self_loop_scale: float | None = None,
    nonterm_phones_offset: int | None = None,
) -> Fst:
    """Returns HCLG, like `compile-graph`, except that `self_loop_scale` defaults as in `make_graph`."""
    compiler = GraphCompiler(
        check_type("tree", tree, Tree)._tree,
        check_type("model", model, Model)._transitions,
        check_labels("disambig_syms", disambig_syms),
        _check_graph_options(transition_scale, self_loop_scale, nonterm_phones_offset),
    )
    operands = check_type("lexicon", lexicon, Fst)._fst, check_type("grammar", grammar, Fst)._fst
    return Fst._wrap(compiler.compile_hclg(*operands))


class Tree(Unpicklable):
    """A model directory's phonetic decision tree."""

    def __init__(self, path: FileName) -> None:
        self._tree = read_file(check_filename("path", path), read_tree)

    @property
    def num_pdfs(self) -> int:
        return int(self._tree.num_pdfs)

    @property
    def context_width(self) -> int:
        return int(self._tree.context_width)

    @property
    def central_position(self) -> int:
        return int(self._tree.central_position)

    def compose_context(
        self, fst: Fst, *, disambig_syms: Iterable[int] = (), nonterm_phones_offset: int | None = None
    ) -> tuple[Fst, list[tuple[int, ...]]]:
        """Returns `fst` over phones in context, and each input's window, like `fstcomposecontext`."""
        result, windows = compose_context(
            check_type("fst", fst, Fst)._fst,
            check_labels("disambig_syms", disambig_syms),
            self.context_width,
            self.central_position,
            _check_offset(nonterm_phones_offset),
        )
        return Fst._wrap(result), [windows[label] for label in range(len(windows))]

    def make_h_transducer(
        self,
        windows: Iterable[Sequence[int]],
        model: Model,
        *,
        transition_scale: float = 1,
        nonterm_phones_offset: int | None = None,
    ) -> tuple[Fst, list[int]]:
        """Returns H without self-loops, and its disambiguation inputs, like `make-h-transducer`."""
        options = _check_graph_options(transition_scale, None, nonterm_phones_offset)
        fst, disambiguation = make_hmm_transducer(
            PhoneWindows(map(_check_window, check_iterable("windows", windows, "a list of phone windows"))),
            self._tree,
            check_type("model", model, Model)._transitions,
            options.transition_scale,
            options.nonterm_phones_offset,
        )
        return Fst._wrap(fst), disambiguation

    def __repr__(self) -> str:
        return f"<Tree: {self.num_pdfs} pdfs, context width {self.context_width}>"


def _check_graph_options(
    transition_scale: float, self_loop_scale: float | None, offset: int | None
) -> GraphOptions:
    return GraphOptions(
        check_float("transition_scale", transition_scale, 0, MAX_SCALE),
        None if self_loop_scale is None else check_float("self_loop_scale", self_loop_scale, 0, MAX_SCALE),
        _check_offset(offset),
    )


def _check_window(window: object) -> list[int]:
    values = check_iterable("a window", window, "a list of integers")
    return [check_int("a value of a window", value, minimum=-INT_MAX) for value in values]


def _check_offset(offset: int | None) -> int:
    return -1 if offset is None else check_int("nonterm_phones_offset", offset, minimum=1)
