"""Imports point one way. The check reads the source, so it sees `cython.cimports` and .pxd files too."""

import ast
import graphlib
import re
from collections import defaultdict

from tests.support.shell import ROOT

# A package may import from itself and from the layers below, but not from the others on its own.
LAYERS = [
    {"cli", "library"},
    {"pipelines"},
    {"recipe"},
    {"loaders"},
    {"audio"},
    {"tables", "visualization"},
    {"formats"},
    {"ctc", "g2p", "graph"},
    {"decoder", "features", "nnet3", "kws", "neural_lm"},
    {"algorithms"},
    {"lm", "hmm"},
    {"fst"},
    {"runtime"},
    {"core"},
]
DEPTH = {package: depth for depth, layer in enumerate(LAYERS) for package in layer}
# Files and algorithms stay apart.
FORBIDDEN = {(files, kernels) for files in ("tables", "formats") for kernels in ("algorithms", "decoder")}
# These parse or quote the option syntax of config files, of logs, and of other programs.
EXTERNAL_OPTION_MODULES = (
    "features.extraction",
    "formats.arpa",
    "formats.config",
    "pipelines.score.decoding_rule",
    "pipelines.score.files",
    "recipe.decode_dir.weighting",
    "recipe.job_logs",
    "recipe.model_dir",
    "recipe.settings",
    "tables.shell",
)

SOURCES = [path for suffix in ("py", "pxd") for path in (ROOT / "kaldilat").glob(f"*/**/*.{suffix}")]


def module_name(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


def imported_names(path):
    text = path.read_text("utf-8")
    if path.suffix == ".pxd":
        yield from re.findall(r"^(?:from|cimport) (\S+)", text, re.M)
        return
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def import_graph():
    modules = set(map(module_name, SOURCES))
    graph = defaultdict(set)
    for path in SOURCES:
        for name in imported_names(path):
            name = name.removeprefix("cython.cimports.")
            module = name if name in modules else name.rpartition(".")[0]
            if module in modules and module != module_name(path):
                graph[module_name(path)].add(module)
    return graph


def is_allowed(importer, imported):
    upper, lower = importer.split(".")[1], imported.split(".")[1]
    return upper == lower or (DEPTH[upper] < DEPTH[lower] and (upper, lower) not in FORBIDDEN)


def test_the_check_sees_cimports():
    graph = import_graph()
    assert "kaldilat.core.arc" in graph["kaldilat.algorithms.distance"]
    assert "kaldilat.hmm.transition" in graph["kaldilat.algorithms.align.node"]


def test_imports_point_down():
    imports = [(importer, imported) for importer, all_ in import_graph().items() for imported in all_]
    assert [pair for pair in imports if not is_allowed(*pair)] == []


def test_no_modules_import_each_other():
    assert list(graphlib.TopologicalSorter(import_graph()).static_order())


def test_no_subpackages_import_each_other():
    def get_package(module):
        return module if (ROOT / module.replace(".", "/")).is_dir() else module.rpartition(".")[0]

    graph = defaultdict(set)
    for importer, modules in import_graph().items():
        graph[get_package(importer)] |= set(map(get_package, modules)) - {get_package(importer)}
    assert list(graphlib.TopologicalSorter(graph).static_order())


def test_no_message_below_the_command_line_names_an_option():
    """`format_parameter` spells a parameter for each interface. Docstrings may name options."""
    literals = []
    for path in SOURCES:
        if path.suffix == ".py" and not module_name(path).removeprefix("kaldilat.").startswith(
            ("cli", *EXTERNAL_OPTION_MODULES)
        ):
            nodes = list(ast.walk(ast.parse(path.read_text("utf-8"))))
            docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
            literals += [
                f"{path.relative_to(ROOT)}:{node.lineno}"
                for node in nodes
                if isinstance(node, ast.Constant) and node not in docstrings
                if re.search(r"(?<![\w-])--[a-z]", str(node.value))
            ]
    assert literals == []
