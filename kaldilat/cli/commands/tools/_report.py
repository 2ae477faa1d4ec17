"""Formats the output of `kaldilat info`. Scripts parse it, so its labels and values are stable."""

from array import array
from collections import Counter, defaultdict

from kaldilat.algorithms.inspecting.summary import Summary
from kaldilat.core.text import to_bytes

TABLE_HEADER = "utterance\tkind\tstates\tarcs\tframes\tdepth\tsorted\tdeterministic\tproblems\n"
MAX_LISTED_KEYS = 3


def format_table_row(key: str, summary: Summary) -> str:
    depth = summary.depth
    fields = [
        key,
        "compact" if summary.compact else "plain",
        summary.num_states,
        summary.num_arcs,
        depth.num_frames,
        f"{depth.mean:.6g}" if depth.num_frames else "-",
        "yes" if summary.top_sorted else "no",
        "yes" if summary.is_deterministic else "no",
        ", ".join(_list_defects(summary)) or "-",
    ]
    return "\t".join(map(str, fields)) + "\n"


class Report:
    def __init__(self, num_archives: int) -> None:
        self.read_errors: list[str] = []
        self._num_archives = num_archives
        self._kinds: Counter[str] = Counter()
        self._totals: Counter[str] = Counter()
        self._depths = array("d")
        self._deepest = (0.0, "")
        self._largest = (0, "")
        self._keys: set[str] = set()
        self._last_key = self._order_violation = ""
        self._keys_by_defect: dict[str, list[str]] = defaultdict(list)

    def add_lattice(self, key: str, summary: Summary) -> None:
        self._kinds["compact" if summary.compact else "non-compact"] += 1
        self._totals["states"] += summary.num_states
        self._totals["arcs"] += summary.num_arcs
        self._totals["epsilon arcs"] += summary.num_epsilon_arcs
        self._totals["frames"] += summary.depth.num_frames
        self._totals["arc frames"] += summary.depth.num_arc_frames
        self._totals["sorted"] += summary.top_sorted
        self._totals["deterministic"] += summary.is_deterministic
        self._largest = max(self._largest, (summary.num_arcs, key))
        if summary.depth.num_frames:
            self._depths.append(summary.depth.mean)
            self._deepest = max(self._deepest, (summary.depth.mean, key))
        for defect in _list_defects(summary) + ["a repeated key"] * (key in self._keys):
            self._keys_by_defect[defect].append(key)
        if not self._order_violation and to_bytes(key) < to_bytes(self._last_key):
            self._order_violation = f"no: {key} follows {self._last_key}"
        self._keys.add(key)
        self._last_key = key

    def format_text(self) -> str:
        count = self._kinds.total()
        archives = f" in {self._num_archives} archives" if self._num_archives > 1 else ""
        rows = [("utterances", f"{count:,}{archives}"), *(self._list_statistics(count) if count else [])]
        defects = [_format_defect(defect, keys) for defect, keys in self._keys_by_defect.items()]
        rows += [("problems", defect) for defect in defects or ["none"]]
        rows += [("damage", message) for message in self.read_errors or ["none"]]
        return "".join(f"{name:<15}{value}\n" for name, value in rows)

    def _list_statistics(self, count: int) -> list[tuple[str, str]]:
        def format_fraction(numerator: int) -> str:
            return {count: "all", 0: "none"}.get(numerator, f"{numerator:,} of {count:,}")

        totals = self._totals
        kinds = [kind if total == count else f"{total:,} {kind}" for kind, total in self._kinds.items()]
        return [
            ("kind", ", ".join(kinds)),
            ("states", f"{totals['states']:,}"),
            ("arcs", f"{totals['arcs']:,}, of which {totals['epsilon arcs']:,} have no word"),
            ("largest", f"{self._largest[0]:,} arcs ({self._largest[1]})"),
            ("frames", f"{totals['frames']:,}"),
            ("depth", self._format_depth()),
            ("sorted keys", self._order_violation or "yes"),
            ("sorted states", format_fraction(totals["sorted"])),
            ("deterministic", format_fraction(totals["deterministic"])),
        ]

    def _format_depth(self) -> str:
        if not self._depths:
            return "unknown: no lattice has transition-ids that give times"
        depths, (highest, key) = sorted(self._depths), self._deepest
        median = (depths[len(depths) // 2] + depths[(len(depths) - 1) // 2]) / 2
        overall = self._totals["arc frames"] / self._totals["frames"]
        return f"{overall:.2f} overall, median {median:.2f}, highest {highest:.2f} ({key})"


def _list_defects(summary: Summary) -> list[str]:
    conditions = {
        "no complete path": not summary.has_path,
        "dead states": summary.has_path and summary.num_dead_states > 0,
        "a cycle": summary.is_cyclic,
        "paths of unequal length": summary.is_uneven,
    }
    return [defect for defect, is_present in conditions.items() if is_present]


def _format_defect(defect: str, keys: list[str]) -> str:
    examples = ", ".join(keys[:MAX_LISTED_KEYS]) + (", ..." if len(keys) > MAX_LISTED_KEYS else "")
    return f"{len(keys):,} with {defect} ({examples})"
