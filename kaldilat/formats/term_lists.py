"""Lists of search terms: one a line, Kaldi's keywords.txt, or NIST's kwlist.xml."""

import re
from collections.abc import Callable
from typing import NamedTuple
lazy from xml.etree import ElementTree

from kaldilat.core.errors import FormatError
from kaldilat.core.text import to_text
from kaldilat.formats.lines import read_lines
from kaldilat.formats.source import BYTE_ORDER_MARK, Source

_XML_PREFIX = re.compile(rb"\s*<(\?xml|!--|!DOCTYPE|kwlist\b|termlist\b)")


class Term(NamedTuple):
    """`kwid` is empty if the list has no ids."""

    text: str
    kwid: str = ""


def read_terms(source: Source, is_word: Callable[[str], bool]) -> list[Term]:
    """Reads the terms. Only `is_word` can tell `KW-1 quiet car`, a term with its id, from three words."""
    source.skip(BYTE_ORDER_MARK)
    if _XML_PREFIX.match(source.peek(256)):
        return _parse_xml(b"".join(iter(source.read_line, b"")).lstrip())
    lines = [line for _, line in read_lines(source)]
    terms = [_parse_term_with_id(line, is_word) for line in lines]
    # The lines without an id may be headings or comments.
    has_ids = 2 * terms.count(None) < len(lines)
    return [
        term if term and has_ids else Term(to_text(line)) for term, line in zip(terms, lines, strict=True)
    ]


def _parse_term_with_id(line: bytes, is_word: Callable[[str], bool]) -> Term | None:
    """Parses `kwid text`. An id meets two of: a tab follows it, it has a digit or underscore, it is OOV."""
    first, text = map(to_text, [*line.split(maxsplit=1), b""][:2])
    criteria = bool(re.match(rb"\S+ *\t", line)), bool(re.search("[0-9_]", first)), not is_word(first)
    return Term(text, kwid=first) if text and sum(criteria) >= 2 else None


def _parse_xml(data: bytes) -> list[Term]:
    """Parses a kwlist. NIST's 2006 evaluation wrote `term` where later ones write `kw`."""
    try:
        root = ElementTree.fromstring(data)
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise FormatError(f"this is not well-formed XML in UTF-8: {error}") from None
    name = root.tag.rpartition("}")[2].removesuffix("list")
    if name not in ("kw", "term"):
        raise FormatError(f"the XML holds a <{root.tag}>, not a <kwlist>")
    terms = []
    for position, element in enumerate(root.iterfind(f"{{*}}{name}"), 1):
        kwid, text = element.get(f"{name}id", "").split(), element.findtext(f"{{*}}{name}text")
        if len(kwid) != 1 or text is None:
            raise FormatError(f"<{name}> number {position} needs a {name}id of one word, and a <{name}text>")
        terms.append(Term(text, kwid[0]))
    return terms
