"""Renders DOT text with Graphviz's `dot` program."""

import subprocess

from kaldilat.core.errors import KaldilatError

IMAGE_FORMATS = ("svg", "png", "pdf")


class GraphvizNotFoundError(KaldilatError):
    """The `dot` program is not on PATH."""


def render_dot(dot: str, image_format: str = "svg") -> bytes:
    if image_format not in IMAGE_FORMATS:
        raise KaldilatError(f"{image_format!r} is not one of the image formats {', '.join(IMAGE_FORMATS)}")
    command = ["dot", f"-T{image_format}"]
    try:
        result = subprocess.run(command, input=dot.encode(), capture_output=True, check=False)
    except FileNotFoundError:
        raise GraphvizNotFoundError(
            f"{image_format.upper()} needs Graphviz's 'dot' on PATH; install graphviz, or ask for DOT"
        ) from None
    if result.returncode or not result.stdout:
        stderr = " ".join(result.stderr.decode(errors="replace").split())[:300]
        raise KaldilatError(f"Graphviz's 'dot' failed with status {result.returncode}: {stderr}")
    return result.stdout
