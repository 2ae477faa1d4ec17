"""The ways in which tables are stored and reached: scripts, lookups, tiny entries, gzip and pipes."""

import gzip
from pathlib import Path

from egs.benchmark.compare import compare_bytes, compare_lattices, count_matches
from egs.benchmark.row import Agreement, Row

# A fixed order that is independent of the keys.
SHUFFLE = "awk '{ print (NR * 7919) % 100003, $0 }' | sort -n | cut -d' ' -f2-"
TINY = (
    r'"utt%06d\n0 1 %d 1.5,%d,2_1_1_4\n0 1 7 2,30,2_1_4_3\n1 2 %d 3.25,20,6_5_5\n1 2 9 4,18.5,8_7_7\n2\n\n", '
    "n++, 1 + i % 50, i % 60, 1 + NR % 50"
)

INPUTS = {
    # 250 lattices of four arcs for each utterance: 100,000 for `books`.
    "tiny.txt": f"awk '{{ for (i = 0; i < 250; i++) printf {TINY} }}' text >{{out}}",
    "tiny.scp": "lattice-copy ark:tiny.txt ark,scp:tiny.data,{out}",
    "tiny.ark": "lattice-copy scp:tiny.scp ark:{out}",
    "shuffled.scp": f"cat tiny.scp | {SHUFFLE} >{{out}}",
    "shuffled.ark": "lattice-copy scp:shuffled.scp ark:{out}",
    "interleaved.scp": "mkdir -p jobs && for job in $(seq 0 99); do "
    'awk "NR % 100 == $job" tiny.scp | lattice-copy scp:- ark,scp:jobs/$job.ark,-; done | sort >{out}',
    "files.scp": "mkdir -p files && awk 'NR % 10 == 0 { print $1, \"files/\" $1 }' tiny.scp >{out} && "
    "lattice-copy ark:tiny.ark scp,p:{out}",
    "large.scp": f"lattice-copy ark:lat.ark ark,scp:large.data,- | {SHUFFLE} >{{out}}",
    "whole.gz": "gzip -c lat.ark >{out}",
}


def compare_gunzipped(actual: Path, expected: Path) -> Agreement:
    lines = (gzip.decompress(path.read_bytes()).splitlines() for path in (actual, expected))
    return count_matches(*lines, bytes.__eq__)


ROWS = [
    Row(
        "lattice-best-path scp:interleaved.scp ark,t:{out}",
        compare_bytes,
        target=2,
        variant="tiny, script over 100 archives",
    ),
    Row("lattice-best-path scp:shuffled.scp ark,t:{out}", compare_bytes, variant="tiny, shuffled script"),
    Row("lattice-best-path scp:files.scp ark,t:{out}", compare_bytes, variant="tiny, a file each"),
    Row("lattice-best-path ark:tiny.ark ark,t:{out}", compare_bytes, variant="tiny"),
    Row("lattice-copy ark:tiny.ark ark:{out}", compare_lattices, variant="tiny"),
    Row("lattice-copy ark:tiny.txt ark,t:{out}", compare_bytes, variant="tiny, text"),
    Row(
        "lattice-copy-backoff ark:shuffled.ark ark:tiny.ark ark:{out}",
        compare_lattices,
        variant="tiny, by key",
    ),
    Row(
        "lattice-copy-backoff ark:shuffled.ark scp:tiny.scp ark:{out}",
        compare_lattices,
        variant="tiny, by key in a script",
    ),
    Row("lattice-copy-backoff scp:large.scp ark:lat.ark ark:{out}", compare_lattices, variant="by key"),
    Row("lattice-best-path scp:large.scp ark,t:{out}", compare_bytes, variant="shuffled script"),
    Row("lattice-best-path 'ark:cat lat.ark|' ark,t:{out}", compare_bytes, variant="from a pipe"),
    Row("lattice-best-path 'ark:gunzip -c whole.gz|' ark,t:{out}", compare_bytes, variant="from gzip"),
    Row("lattice-copy ark:pruned.ark 'ark,t:|gzip -c >{out}'", compare_gunzipped, variant="to gzipped text"),
]
