"""Runs every public call with each argument in turn invalid, and on every degenerate lattice.

The calls run in a child process, so that a crash fails a test and names the call.
"""

import inspect
import math
import os
import pathlib
import shutil
import sys
import warnings

import numpy as np
import pytest

import kaldilat
from tests.support.shell import ROOT

EXPECTED_ERRORS = (TypeError, ValueError, KeyError, kaldilat.KaldilatError)
# Fragments of Python's own messages, which mean that an argument bypassed validation.
UNVALIDATED_MESSAGES = (
    "has incorrect type",
    "not supported between",
    "unsupported operand",
    "object is not",
    "cannot be interp",
)
INVALID_VALUES = [object(), b"bytes", math.nan, 1j, [None], [object()], np.zeros((2, 2, 2)), kaldilat.Lattice]
BOUNDARY_VALUES = [
    *(None, True, "", "no such", "\0", "\ud800", pathlib.Path("."), [], {}, [[]], [-1], [2**31], [math.nan]),
    *(-1, 0, 1, 2**31 - 1, 2**31, -(2**31) - 1, 10**400, 0.5, 1e-45, 3e38, -3e38, 1e39, math.inf, -math.inf),
    *(np.float16("inf"), np.zeros(0), np.zeros((0, 0)), np.zeros((3, 0)), np.full((3, 119), np.nan)),
    *(np.full((3, 119), -np.inf), np.full((3, 119), 3e38), np.full((3, 39), 1e30), np.array([["a"]])),
]
NO_PUBLIC_CONSTRUCTOR = ("Consensus", "ErrorRate", "Hypothesis", "Path", "Reader", "Recognition", "Stream")
# One is a protocol, and the other needs torch; tests/neural_lm has its errors.
EXCLUDED_CLASSES = ("LeftToRightModel", "Transformer")
DEGENERATE_LATTICES = {
    "empty": "",
    "only a final state": "0",
    "no final state": "0 1 36 1,1,2",
    "dead end": "0 1 36 1,1,2\n0 2 34 1,1,4\n1",
    "cycle": "0 1 36 1,1,2\n1 0 34 1,1,4\n1",
    "negative cycle": "0 1 36 -9,1,2\n1 0 34 1,1,4\n1",
    "epsilon loop": "0 0 0 0,0,\n0 1 36 1,1,2\n1",
    "unsorted": "2 1 36 1,1,2\n1 0 34 1,1,4\n0",
    "uneven": "0 1 36 1,1,2\n0 1 34 1,1,4_4\n1 0,0,4",
    "no ids": "0 1 36 1,1,\n1",
    "non-compact": "0 1 2 36 1,1\n1 2 0 0 1,1\n2",
    "out-of-range ids": "0 1 2147483647 1,1,2147483647\n1",
    "overflowing": "0 1 36 3e38,3e38,2\n0 1 34 3e38,3e38,2\n1 2 34 3e38,3e38,2\n2 3e38,0,",
    "underflowing": "0 1 36 -3e38,-3e38,2\n0 1 34 -3e38,0,2\n1 2 34 -3e38,-3e38,2\n2 -3e38,0,",
    "cancelling": "0 1 36 3e38,3e38,2\n0 1 34 1,1,2\n1 2 34 -3e38,-3e38,2\n1 2 0 1e30,1,2\n2",
}


class UniformModel:
    def tokenize(self, text, is_first):
        return [1]

    def predict(self, prefixes, candidates):
        return [[-1.0] * len(row) for row in candidates]


class Calls:
    """Valid arguments for every parameter, keyed by name, and an instance of every public class."""

    def __init__(self):
        words = kaldilat.SymbolTable("words.txt")
        model = kaldilat.Model("final.mdl")
        unpruned = next(kaldilat.read_lattices("lat.1.gz", symbols=words))[1]
        self.lattice = lattice = unpruned.prune(1, acoustic_scale=0.1)
        kaldilat.write_lattices("small.ark", {"utt": lattice})
        features = next(kaldilat.read_matrices("feats.ark"))[1][:20]
        lm, fst = kaldilat.LanguageModel("G.carpa"), kaldilat.Fst("G.fst")
        aligner = kaldilat.WordAligner(model, word_boundary="word_boundary.int")
        self.arguments = {
            **{"beam": 4, "n": 3, "penalty": 1, "key": "utt", "text": "0 1 2 3\n1", "dot": "digraph {}"},
            **{"source": "small.ark", "destination": "out.ark", "graph": "HCLG.fst", "symbols": words},
            **{"model": model, "aligner": aligner, "lm": lm, "old_lm": kaldilat.LanguageModel("G.fst")},
            **{"new_lm": lm, "other": fst, "others": lattice, "lattice": lattice, "ids": [1]},
            **{"reference": "to vienna", "terms": ["find"], "lattices": [("utt", lattice)]},
            **{
                "features": features,
                "log_likelihoods": np.zeros((20, 119)),
                "arcs": [(0, 1, 2)],
                "finals": [1],
            },
            **{"word_boundary": "word_boundary.int", "score": lambda sentences: [-1.0] * len(sentences)},
            **{"Fst.path": "G.fst", "Model.path": "final.mdl", "LanguageModel.path": "G.fst"},
            **{"Path.phone_times.symbols": "phones.txt", "Hypothesis.phone_times.symbols": "phones.txt"},
            **{"Lattice.from_slf.text": lattice.to_slf(), "Lattice.from_k2.text": lattice.to_k2()},
            **{"SymbolTable.source": "words.txt", "read_matrices.source": "feats.ark"},
            **{
                "read_transcripts.source": "text",
                "Picture.save.path": "out.dot",
                "Lattice.with_costs.graph": None,
            },
        }
        index = kaldilat.KeywordIndex({"utt": lattice})
        index.write("small.idx", utterances="small.ids")
        hit = kaldilat.Detection("find", "utt", 0, 9)
        self.arguments |= {
            **{"max_arcs": 5, "order": 2, "sentence": "to vienna", "term": "find", "trials": 9},
            **{"alignment": lattice.best_path().alignment, "references": [hit], "detections": [hit]},
            **{"Lattice.linear.words": "find", "read_alignments.source": "small.ids"},
            **{f"Lattice.{name}.other": lattice for name in ("difference", "interpolate", "is_equivalent")},
            "Lattice.add_arc_costs.costs": {(arc.source, arc.dest): 1 for arc in lattice.list_arcs()},
            "Lattice.rescore_acoustics.log_likelihoods": np.zeros((lattice.num_frames, 119)),
            **{"Fst.save.path": "out.fst", "LanguageModel.save.path": "out.carpa"},
            **{"KeywordIndex.read.source": "small.idx", "KeywordIndex.write.utterances": "out.ids"},
            "KeywordIndex.join.others": kaldilat.KeywordIndex({"other": lattice}),
        }
        rate = kaldilat.error_rate({"utt": "to vienna"}, {"utt": "vienna"})
        self.arguments |= {
            **{"DecodeDir.path": "small.ark", "DecodeDir.model": "final.mdl", "hypotheses": {"utt": "a"}},
            **{f"{name}.references": {"utt": "to vienna"} for name in ("DecodeDir.score", "error_rate")},
            **{"DecodeDir.write_transcripts.destination": "out.ctm", "replications": 9},
            "ErrorRate.chance_of_improvement.other": rate,
        }
        rescoring = {"lm": "G.carpa", "out": "rescored", "overwrite": True}
        rescoring |= dict.fromkeys(["old_lm", "references", "beam"])
        self.arguments |= {f"DecodeDir.rescore.{name}": value for name, value in rescoring.items()}
        recognizer, clip = kaldilat.Recognizer(".", lattice_beam=1, max_active=50), "audio/awb0-test0000.flac"
        recognition = recognizer.recognize(clip)
        self.arguments |= {"Recognizer.model": ".", "Recognizer.graph": None, "Recognizer.lm": None}
        server = kaldilat.Server(recognizer, port=0)
        self.arguments |= {"Server.recognizer": recognizer}
        self.arguments |= {"audio": clip, "inputs": clip, "rescore_neural.model": UniformModel()}
        self.arguments |= {"recognitions": [recognition], "chunk": np.zeros(5000, np.int16)}
        self.arguments |= {"Stream.set_grammar.grammar": None, "Stream.set_hotwords.hotwords": None}
        arpa = kaldilat.LanguageModel("big.arpa.gz", symbols=words)
        decoder = kaldilat.Decoder("HCLG.fst", model, allow_partial=True, lattice_beam=1, max_active=50)
        tree, small_fst = kaldilat.Tree("tree"), kaldilat.Fst.from_text("0 1 20 2\n1")
        self.arguments |= {"tree": tree, "Tree.path": "tree", "fst": small_fst, "windows": [(), (0, 1, 0)]}
        self.arguments |= {
            "compile_graph.lexicon": small_fst,
            "compile_graph.grammar": kaldilat.Fst.from_text("0 0 2 2\n0"),
        }
        self.arguments |= {"lang_dir": ".", "model_dir": ".", "graph_dir": "built", "labels": [2]}
        adapting = dict.fromkeys(["words", "text", "lm", "lm_scale", "word_cost", "graph", "grammar"])
        adapting |= {"model": ".", "out": "../adapted"}
        self.arguments |= {f"adapt_model.{name}": value for name, value in adapting.items()}
        self.arguments |= {"make_graph.lm": None, "make_graph.lexicon": "lexicon.txt"}
        self.arguments |= {
            "Fst.add_symbol_loops.inputs": [7],
            "outputs": [7],
            "Fst.from_arpa.path": "big.arpa.gz",
        }
        os.makedirs("forced", exist_ok=True)
        kaldilat.write_lattices("forced/lat.ark", {"utt": lattice})
        with open("forced/kaldilat.conf", "w") as settings:
            settings.write("--forced=true\n--aligned=true\n")
        compiler = kaldilat.TrainingGraphCompiler(tree, model, small_fst)
        self.arguments |= {
            "TrainingGraphCompiler.lexicon": small_fst,
            "TrainingGraphCompiler.compile.words": [2],
        }
        self.arguments |= {
            f"GraphAligner.{name}.graph": compiler.compile([2]) for name in ("align", "align_features")
        }
        forced_aligner = kaldilat.ForcedAligner(".")
        self.arguments |= {
            "ForcedAligner.model": ".",
            "ForcedAligner.graph": None,
            "ForcedAligner.lang": None,
        }
        self.arguments |= {"ForcedAligner.align.text": "i need six seats in vienna tonight"}
        corpus_options = {"text": "text", "out": "../aligned", "overwrite": True}
        self.arguments |= {
            f"ForcedAligner.align_corpus.{name}": value for name, value in corpus_options.items()
        }
        self.factories = {
            "ForcedAligner": lambda: forced_aligner,
            "Consensus": lattice.mbr,
            "DecodeDir": lambda: kaldilat.DecodeDir("small.ark"),
            "DecodeDir.alignment_scores": lambda: kaldilat.DecodeDir(
                "forced/lat.ark", lang=".", frame_shift=0.01
            ),
            "ErrorRate": lambda: rate,
            "Decoder": lambda: decoder,
            "Fst": lambda: small_fst,
            "GraphAligner": lambda: kaldilat.GraphAligner(model),
            "Hypothesis": lambda: self.lattice.n_best(2)[-1],
            "KeywordIndex": lambda: index,
            "LanguageModel": lambda: arpa,
            "Lattice": lambda: self.lattice,
            "LatticeTable": lambda: kaldilat.LatticeTable("small.ark"),
            "LatticeWriter": lambda: kaldilat.LatticeWriter("/dev/null"),
            "Model": lambda: model,
            "Path": lambda: self.lattice.best_path(),
            "Picture": lattice.draw,
            "Reader": lambda: kaldilat.read_lattices("small.ark"),
            "Recognition": lambda: recognition,
            "Recognizer": lambda: recognizer,
            "Server": lambda: server,
            "Stream": recognizer.stream,
            "SymbolTable": lambda: words,
            "Terms": lambda: kaldilat.Terms("find", words),
            "TrainingGraphCompiler": lambda: compiler,
            "Tree": lambda: tree,
            "WordAligner": lambda: aligner,
        }

    def list_names(self):
        """Yields every function, constructor, method and property, except of exceptions and named tuples."""
        for name in (name for name in kaldilat.__all__ if name not in EXCLUDED_CLASSES):
            value = getattr(kaldilat, name)
            if not isinstance(value, type):
                yield name
            elif not issubclass(value, Exception | tuple):
                yield from [name] * (name not in NO_PUBLIC_CONSTRUCTOR)
                bases = [base for base in value.__mro__ if base.__module__.startswith("kaldilat")]
                members = {member for base in bases for member in vars(base) if member[0] != "_"}
                yield from (f"{name}.{member}" for member in sorted({*members, "__repr__"}))

    def get_callable(self, name):
        owner, _, member = name.partition(".")
        factory = self.factories.get(name) or self.factories.get(owner)
        attribute = getattr(factory(), member) if member else getattr(kaldilat, owner)
        return attribute if callable(attribute) else lambda: attribute

    def call(self, name, overrides):
        function = self.get_callable(name)
        positional, keywords = [], {}
        for parameter in inspect.signature(function).parameters.values():
            valid_arguments = {
                **self.arguments,
                **{key.removeprefix(f"{name}."): value for key, value in self.arguments.items()},
            }
            value = {**valid_arguments, **overrides}.get(parameter.name, parameter.default)
            if parameter.kind is parameter.KEYWORD_ONLY:
                keywords[parameter.name] = value
            else:
                positional.append(value)
        result = function(*positional, **keywords)
        repr(list(result) if hasattr(result, "__next__") else result)

    def try_call(self, name, overrides, label):
        """Returns the call's exception, or None. Prints an exception that bypassed argument validation."""
        print(name, label, file=sys.stderr, flush=True)
        try:
            self.call(name, overrides)
        except EXPECTED_ERRORS as error:
            if any(phrase in str(error) for phrase in UNVALIDATED_MESSAGES):
                print(f"{name} {label}: unclear {error!r}")
            return error
        except Exception as error:
            print(f"{name} {label}: {error!r}")
            return error
        return None


def check_invalid_arguments(calls):
    for name in calls.list_names():
        if name == "Picture.svg" and not shutil.which("dot"):
            continue
        if error := calls.try_call(name, {}, "valid"):
            print(f"{name} fails with valid arguments: {error!r}")
        for parameter in inspect.signature(calls.get_callable(name)).parameters:
            for value in BOUNDARY_VALUES:
                calls.try_call(name, {parameter: value}, f"{parameter}={value!r:.40}")
            for value in INVALID_VALUES:
                if (parameter, type(value)) == ("chunk", bytes):
                    continue
                if calls.try_call(name, {parameter: value}, f"{parameter}={value!r:.40}") is None:
                    print(f"{name} accepts {parameter}={value!r:.40}")


def check_degenerate_lattices(calls):
    names = [name for name in calls.list_names() if name.startswith(("Lattice.", "Path.", "rescore_"))]
    for label, text in DEGENERATE_LATTICES.items():
        calls.lattice = lattice = kaldilat.Lattice.from_text(text, symbols=calls.arguments["symbols"])
        calls.arguments["lattices"] = [("utt", lattice)]
        for name in names:
            calls.try_call(name, {}, label)
            calls.try_call(name, {"other": lattice, "others": lattice, "model": None, "aligner": None}, label)


@pytest.mark.parametrize("function_name", ["check_invalid_arguments", "check_degenerate_lattices"])
def test_misuse_raises_a_clear_exception(demo, function_name):
    command = f'PYTHONPATH={ROOT} "$KALDILAT_PYTHON" {__file__} {function_name}'
    result = demo(command, status=None, timeout=600)
    calls = result.err.splitlines()
    assert result.status == 0, calls[-1]
    assert not result.out, result.out
    assert len(calls) > 1000


if __name__ == "__main__":
    warnings.simplefilter("ignore", kaldilat.KaldilatWarning)
    globals()[sys.argv[1]](Calls())
