"""The transcripts of a forced alignment: one in a file of its own, or many in Kaldi's `text`."""

from kaldilat.core.errors import FormatError
from kaldilat.core.text import to_text
from kaldilat.formats.lines import read_lines
from kaldilat.formats.source import Source
from kaldilat.formats.unicode_text import decode_text, read_contents

# Several times the transcript of a day of speech.
MAX_TRANSCRIPT_SIZE = 1 << 23


def read_transcript(source: Source) -> str:
    """Reads plain text, and refuses other formats with its extensions, whose fields would become words."""
    text = decode_text(read_contents(source, MAX_TRANSCRIPT_SIZE))
    lines = [fields for line in text.splitlines() if (fields := line.split())]
    if text.startswith("{\\rtf") or '"ooTextFile' in text[:100]:
        raise FormatError("this is RTF or a Praat file, expected plain text")
    if lines and all(len(fields) > 2 and all(map(_is_number, fields[:2])) for fields in lines):
        raise FormatError("each line starts with two times, expected plain text without them")
    return text


def read_keyed_transcripts(source: Source) -> dict[str, str]:
    """Reads lines of a key and its words."""
    texts: dict[str, str] = {}
    for line_number, line in read_lines(source):
        key, *text = map(to_text, line.split(maxsplit=1))
        if key in texts:
            raise FormatError(f"line {line_number} repeats the key {key}")
        texts[key] = "".join(text)
    return texts


def _is_number(field: str) -> bool:
    return field.replace(".", "", 1).isdecimal()
