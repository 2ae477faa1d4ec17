"""Recordings of the demo set, and a small i-vector extractor for its features."""

import io
import re

import av
import numpy as np
import soundfile

from kaldilat.formats.matrix import MATRIX
from kaldilat.tables.sequential import SequentialReader
from tests.support.shell import DEMO

CLIPS = sorted((DEMO / "audio").iterdir())
RATE = 16000


def read_clip(index):
    return soundfile.read(CLIPS[index], dtype="float32")[0]


def join_with_pauses(indexes):
    """Returns the clips at `indexes` as int16 samples, each followed by 1.5 seconds of digital silence."""
    clips = (soundfile.read(CLIPS[index], dtype="int16")[0] for index in indexes)
    return np.concatenate([np.pad(clip, (0, 3 * RATE // 2)) for clip in clips])


def write_wav(path, samples, rate=RATE, **options):
    soundfile.write(path, samples, rate, **options)


def encode_media(samples, container, codec, *, has_video=False, delay=0, pause=0, options=None):
    """Returns a file with mono `samples` at RATE, which start `delay` seconds after any video.

    The timestamps skip `pause` seconds after the first four.
    """
    with av.open(file := io.BytesIO(), "w", format=container, options=options) as output:
        audio = output.add_stream(codec, rate=RATE, layout="mono")
        video = output.add_stream("mpeg4", rate=5, width=16, height=16) if has_video else None
        for index in range(5 * (len(samples) // RATE + delay + 2) if video else 0):
            video_frame = av.VideoFrame.from_ndarray(np.full((16, 16, 3), index, np.uint8), format="rgb24")
            output.mux(video.encode(video_frame))
        for first in range(0, len(samples), 1600):
            frame = av.AudioFrame.from_ndarray(samples[None, first : first + 1600], "flt", "mono")
            frame.sample_rate, frame.pts = RATE, first + (delay + pause * (first >= 4 * RATE)) * RATE
            output.mux(audio.encode(frame))
        for stream in output.streams:
            output.mux(stream.encode(None))
    return file.getvalue()


def format_matrix(rows):
    return " [\n" + "\n".join(" ".join(f"{value:.4g}" for value in row) for row in rows) + " ]\n"


def parse_matrices(text):
    """Returns the matrices of a text archive."""
    bodies = (entry.partition("[")[2] for entry in text.split("]")[:-1])
    return [np.array([line.split() for line in body.strip().splitlines()], np.float32) for body in bodies]


def make_extractor_files(feature_dim=13, projected_dim=4, num_gaussians=8, ivector_dim=3):
    """Returns the files of a random extractor as text, keyed by their names in a Vosk model."""
    random = np.random.RandomState(0)
    precisions = random.uniform(0.5, 1.5, (num_gaussians, projected_dim))
    means = random.normal(0, 1, precisions.shape)
    projections = random.normal(0, 0.5, (num_gaussians, projected_dim, ivector_dim))
    projections[:, :, 0] = means / 10
    roots = random.normal(0, 0.3, (num_gaussians, projected_dim, projected_dim)) + np.eye(projected_dim)
    triangles = [[row[: n + 1] for n, row in enumerate(root @ root.T)] for root in roots]
    weights = format_matrix([np.full(num_gaussians, 1 / num_gaussians)]).replace("\n", " ", 1)
    stats = [[6e4, *np.zeros(feature_dim - 1), 1000], [4e6, *np.full(feature_dim - 1, 2e5), 0]]
    return {
        "final.ie": f"<IvectorExtractor> <w>  [ ]\n<w_vec> {weights}<M> {num_gaussians} "
        f"{''.join(map(format_matrix, projections))}<SigmaInv> {''.join(map(format_matrix, triangles))}"
        "<IvectorOffset> 10 </IvectorExtractor> ",
        "final.dubm": f"<DiagGMM>\n<WEIGHTS> {weights}<MEANS_INVVARS> {format_matrix(means * precisions)}"
        f"<INV_VARS> {format_matrix(precisions)}</DiagGMM>\n",
        "final.mat": format_matrix(random.normal(0, 0.015, (projected_dim, 3 * feature_dim + 1))),
        "global_cmvn.stats": format_matrix(stats),
        "online_cmvn.conf": "# the defaults\n",
        "splice.conf": "--left-context=1\n--right-context=1\n",
    }


def read_demo_features():
    """Returns the demo's 39-dimensional features by key. The first 13 columns are normalized MFCCs."""
    return {key: np.array(matrix) for key, matrix in SequentialReader(f"ark:{DEMO}/feats.ark", MATRIX)}


def write_matrix_table(directory, name, matrices, prefix=""):
    """Writes NAME.ark and NAME.scp, whose paths start with `prefix`."""
    data, lines = b"", []
    for key, matrix in matrices.items():
        data += f"{key} ".encode()
        lines.append(f"{key} {prefix}{name}.ark:{len(data)}\n")
        data += MATRIX.encode(matrix, True)
    directory.mkdir(parents=True, exist_ok=True)
    (directory / f"{name}.ark").write_bytes(data)
    (directory / f"{name}.scp").write_text("".join(lines))


def scale_gmms(path, factor):
    """Returns the binary model at `path`, changed to fit features that are `factor` times as large."""
    data = bytearray(path.read_bytes())
    for token, power in ((b"<MEANS_INVVARS>", 1), (b"<INV_VARS>", 2)):
        for match in re.finditer(token + rb" FM \x04(....)\x04(....)", bytes(data), re.S):
            size = int.from_bytes(match[1], "little") * int.from_bytes(match[2], "little")
            np.frombuffer(data, np.float32, size, match.end())[:] /= factor**power
    return bytes(data)
