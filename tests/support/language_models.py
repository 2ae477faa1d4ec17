"""Random backoff models, as ARPA text and as FSTs, with their costs computed by brute force."""

import math
import random

from kaldilat.formats.arpa import read_arpa
from kaldilat.lm.const_arpa import SpecialWords
from kaldilat.runtime.reporter import WarningCollector
from tests.support.lattices import make_source, parse_fst

BEGIN, END = 8, 9

# Word 3 is the unknown word, in tests that need one.
ARPA = """\\data\\
ngram 1=5
ngram 2=4
ngram 3=2

\\1-grams:
-99\t8\t-0.5
-1\t9
-0.5\t1\t-0.25
-0.75\t2\t-0.125
-2\t3

\\2-grams:
-0.25\t8 1\t-0.5
-0.5\t1 2\t-0.25
-0.125\t2 9
-1.5\t1 3

\\3-grams:
-0.0625\t8 1 2
-0.375\t1 2 1

\\end\\
"""


def compile_const_arpa(text, unknown=-1, **layout):
    with WarningCollector():
        ngrams = read_arpa(make_source(text))
    return ngrams.to_const_arpa(SpecialWords(BEGIN, END, unknown), **layout)


class RandomModel:
    """`ngrams` maps words to a cost and a backoff cost, which is zero unless longer n-grams follow."""

    def __init__(self, seed):
        rng = random.Random(seed)
        self.order = rng.randint(1, 4)
        ngrams = [(word,) for word in (1, 2, 3, BEGIN, END)]
        for ngram in ngrams:
            if len(ngram) < self.order and ngram[-1] != END:
                ngrams += [(*ngram, word) for word in (1, 2, 3, END) if rng.random() < 0.5]
        self.histories = [(), *sorted({ngram[:-1] for ngram in ngrams[5:]})]
        rng.shuffle(ngrams)
        self.ngrams = {
            ngram: (rng.randint(1, 16) / 4, rng.randint(-1, 6) / 4 if ngram in self.histories else 0)
            for ngram in ngrams
        }

    def cost(self, words):
        sentence = (BEGIN, *words, END)
        total = 0
        for end in range(2, len(sentence) + 1):
            ngram = sentence[:end]
            while ngram not in self.ngrams:
                total += self.ngrams.get(ngram[:-1], (0, 0))[1]
                ngram = ngram[1:]
            total += self.ngrams[ngram][0]
        return total

    def compute_shortest_path_cost(self, words):
        """Returns the shortest-path cost: backing off is allowed even where the n-gram exists."""
        costs = {self._find_history((BEGIN,)): 0}
        for word in (*words, END):
            next_costs = {}
            for history, cost in costs.items():
                while True:
                    if (ngram := (*history, word)) in self.ngrams:
                        dest = self._find_history(ngram)
                        next_costs[dest] = min(next_costs.get(dest, math.inf), cost + self.ngrams[ngram][0])
                    if not history:
                        break
                    history, cost = self._find_history(history[1:]), cost + self.ngrams[history][1]
            costs = next_costs
        return min(costs.values())

    def arpa(self):
        header, sections = "\\data\\\n", ""
        for order in range(1, self.order + 1):
            ngrams = [ngram for ngram in self.ngrams if len(ngram) == order]
            header += f"ngram {order}={len(ngrams)}\n"
            sections += f"\\{order}-grams:\n"
            for ngram in ngrams:
                log_prob, backoff = (-cost / math.log(10) for cost in self.ngrams[ngram])
                sections += f"{log_prob} {' '.join(map(str, ngram))} {backoff or ''}\n"
        return f"{header}{sections}\\end\\\n"

    def fst(self, backoff_label=0):
        state = self.histories.index
        lines = []
        for history in sorted(self.histories, key=lambda history: history != self._find_history((BEGIN,))):
            if history:
                shorter = state(self._find_history(history[1:]))
                lines.append(f"{state(history)} {shorter} {backoff_label} 0 {self.ngrams[history][1]}")
            for word in (1, 2, 3, END):
                if (ngram := (*history, word)) in self.ngrams:
                    arc = "" if word == END else f"{state(self._find_history(ngram))} {word} {word}"
                    lines.append(f"{state(history)} {arc} {self.ngrams[ngram][0]}")
        return parse_fst("\n".join(lines))

    def _find_history(self, words):
        while words not in self.histories:
            words = words[1:]
        return words
