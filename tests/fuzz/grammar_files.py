"""Targets for phrase lists and JSGF grammars."""

from kaldilat.ctc.graph import build_grammar_graph
from kaldilat.formats.grammars import read_grammar
from kaldilat.lm.rules import compile_rules
from kaldilat.pipelines.grammar import PhraseSplitter
from tests.fuzz.ctc_files import TOKENS
from tests.support.lattices import make_source

JSGF = rb"""#JSGF V1.0 UTF-8 en;
grammar x.y; /** a */ // b
public <a> = /2/ a [<y.b>] {t\}} | /0.5f/ "a b"+ (ab | <NULL> | <VOID>)*;
<b> = b | ba <b>;
"""


def build_test_graph(rule_set):
    acceptor = compile_rules(rule_set, PhraseSplitter(["a", "b"]).split_words)
    return build_grammar_graph(TOKENS, acceptor, "<unk>", None, word_cost=0, unknown_cost=1)


GRAMMAR_TARGETS = {
    "grammar": (
        [JSGF, b"# a\nab ba\nA, b!\n[unk]\n", b'["a b", "[unk]"]'],
        lambda data: read_grammar(make_source(data)),
        [build_test_graph],
    ),
}
