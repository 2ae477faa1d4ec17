"""JSON with one record a line."""

import json
from collections.abc import Mapping


def encode_json_line(record: Mapping[str, object]) -> bytes:
    """Encodes `record` as valid UTF-8: an undecodable byte XX is written as the escape of U+DCXX."""
    return json.dumps(record, ensure_ascii=False).encode("utf-8", "backslashreplace") + b"\n"
