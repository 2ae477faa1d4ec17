"""The keys of kaldilat.conf that describe how a CTC model's lattices were decoded."""

import json
import os
from collections.abc import Mapping

from kaldilat.core.errors import FormatError
from kaldilat.ctc.tokens import Tokens
from kaldilat.formats.tokens import check_token_names

# A JSON list in the order of the lattices' labels, and the index of the blank in it.
TOKENS_KEY, BLANK_KEY = "ctc-tokens", "ctc-blank"
LEXICON_KEY = "ctc-lexicon"
# `token` if the language model scored tokens and not words.
LM_UNIT_KEY = "ctc-lm-unit"


def encode_metadata(tokens: Tokens, lexicon: str, *, has_token_lm: bool) -> dict[str, str]:
    settings = {LM_UNIT_KEY: "token"} if has_token_lm else {}
    if os.path.isfile(lexicon):
        settings[LEXICON_KEY] = os.path.abspath(lexicon)
    names = json.dumps(tokens.names, ensure_ascii=False, separators=(",", ":"))
    return settings | {BLANK_KEY: str(tokens.blank), TOKENS_KEY: names}


def parse_tokens(settings: Mapping[str, str]) -> Tokens | None:
    """Returns None if `settings` has no tokens, as in a directory of release 0.2.0."""
    if TOKENS_KEY not in settings:
        return None
    try:
        names = json.loads(settings[TOKENS_KEY])
        blank = int(settings.get(BLANK_KEY, ""))
        is_valid = isinstance(names, list) and 0 <= blank < len(names) and set(map(type, names)) == {str}
    except ValueError, RecursionError:
        is_valid = False
    if not is_valid:
        raise FormatError(
            f"expected a JSON list of strings in {TOKENS_KEY}, and an index into it in {BLANK_KEY}"
        )
    return Tokens(check_token_names(names), names[blank])
