"""The small files around a decode directory, and lists of search terms."""

import tempfile
from pathlib import Path

from kaldilat.core.symbols import SymbolTable
from kaldilat.formats.segments import encode_mapping, encode_segments, read_segment_parents, read_segments
from kaldilat.formats.term_lists import read_terms
from kaldilat.kws.query import Query, Vocabulary
from kaldilat.library.sources import create_source
from kaldilat.pipelines.score.grid import Grid, get_default_penalties, list_weights
from kaldilat.pipelines.transcribe.transcription import Transcriber
from kaldilat.recipe.decode_dir.context import Overrides
from kaldilat.recipe.decode_dir.directory import DecodeDir
from kaldilat.runtime.runner import Runner

VOCABULARY = Vocabulary(SymbolTable({"<eps>": 0, "quiet": 1, "CAR": 2, "北": 3, "京": 4, "北京": 5}))
TERM_LISTS = [
    "KW-1\tquiet car\nKW-2 北京\n",
    '<?xml version="1.0" encoding="UTF-8"?><kwlist><kw kwid="1"><kwtext>北京 car</kwtext></kw></kwlist>',
]
LOG = b"""# latgen --acoustic-scale=1.0 --frame-subsampling-factor=3 --word-symbol-table=exp/graph/words.txt \
exp/final.mdl scp:data/split1/1/feats.scp "ark:|lattice-scale --acoustic-scale=10 | gzip >exp/decode/lat.1.gz"
u car \nLOG (a:b) Log-like per frame for utterance u is -1.5 over 2 frames.
"""


def make_directory_target(name, sample):
    """Puts the corrupt file in a directory of one lattice, and looks everything up."""

    def parse(data):
        with tempfile.TemporaryDirectory() as root:
            files = {"lat.1.gz": b"u\n0 1 1 1,2,2_2\n1\n\n", "words.txt": b"quiet 1\ncar 2\n", name: data}
            for path, content in files.items():
                Path(root, path).parent.mkdir(exist_ok=True)
                Path(root, path).write_bytes(content)
            directory = DecodeDir([root], Overrides(words=root), Runner())
            Grid(list_weights(directory.weights.decoded), get_default_penalties(directory.weights.decoded))
            return [
                directory.frame_rate.shift,
                *Transcriber(directory, directory.weights.resolve_weighting()).iter_texts(),
            ]

    return [sample], parse, [len]


DECODE_DIR_TARGETS = {
    "terms": (
        [text.encode() for text in TERM_LISTS],
        lambda data: read_terms(create_source(data), is_word=VOCABULARY.contains_word),
        [lambda terms: Query([term.text for term in terms], VOCABULARY)],
    ),
    "segments": (
        [b"u r 0.5 2\nv r 2 -1 1\n"],
        lambda data: read_segments(create_source(data)),
        [encode_segments],
    ),
    "pieces": ([b"talk-1 talk\n"], lambda data: read_segment_parents(create_source(data)), [encode_mapping]),
    "decoder-log": make_directory_target("log/decode.1.log", LOG),
    "directory-settings": make_directory_target(
        "kaldilat.conf", b"--lmwt=0.5\n--word-ins-penalty=-1\n--decode-mbr=true\n--beam=5\n"
    ),
    "best-wer": make_directory_target(
        "scoring_kaldi/best_wer", b"%WER 1.00 [ 1 / 100 ] exp/decode/wer_12_0.5\n"
    ),
}
