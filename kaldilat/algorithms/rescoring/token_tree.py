"""The token sequences that a left-to-right model has scored for one utterance."""

from collections.abc import Callable

ROOT = 0
type TokenIds = tuple[int, ...]
# The tokens of a word id or of END_OF_SENTENCE, given whether it starts the sentence.
type Tokenizer = Callable[[int, bool], TokenIds]
# Histories that agree on this many tokens count as identical.
MAX_COMMON_SUFFIX = 24


class TokenTree:
    """A node is a sequence of tokens, and `costs[node]` is the model's cost for all of it."""

    def __init__(self) -> None:
        self.parents = [ROOT]
        self.tokens = [-1]
        self.costs = [0.0]
        self._children: dict[tuple[int, int], int] = {}

    def add_node(self, parent: int, token: int, cost: float) -> int:
        node = self._children[parent, token] = len(self.costs)
        self.parents.append(parent)
        self.tokens.append(token)
        self.costs.append(self.costs[parent] + cost)
        return node

    def match_tokens(self, node: int, tokens: TokenIds) -> tuple[int, int]:
        """Follows `tokens` from `node`. Returns the last node reached, and the number of unmatched tokens."""
        for num_matched, token in enumerate(tokens):
            child = self._children.get((node, token))
            if child is None:
                return node, len(tokens) - num_matched
            node = child
        return node, 0

    def count_common_suffix(self, first: int, second: int) -> int:
        count = 0
        while count < MAX_COMMON_SUFFIX and self.tokens[first] == self.tokens[second]:
            first, second = self.parents[first], self.parents[second]
            count += 1
        return count
