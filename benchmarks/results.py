"""The stored timings, and the tables that docs/speed.md shows of them."""

from collections.abc import Iterable
from pathlib import Path

import msgspec

GROUPS = {
    "reading": "Reading",
    "conversion": "Conversion",
    "corruptions": "Corruptions",
    "encodings": "Encodings and descriptors",
    "batches": "Batches",
    "training": "Training and inference",
    "sweeps": "Robustness sweeps",
    "classification": "Classification and start-up",
    "frames": "Frames",
    "reports": "Reports and pictures",
}
GOAL = 2.0
START, END = "<!-- benchmarks: start -->\n", "<!-- benchmarks: end -->"


class Peer(msgspec.Struct):
    """`goal` is the least ratio wanted of its time to ours. It is 0 for a library that we simply call."""

    name: str
    seconds: float
    goal: float = GOAL


class Row(msgspec.Struct):
    """`limit` is the most seconds that we may take, or 0. `peers` has the fastest first."""

    work: str
    input: str
    seconds: float
    peers: list[Peer]
    limit: float
    conditions: str

    @property
    def misses(self) -> list[str]:
        missed = [_goal(peer) for peer in self.peers if peer.seconds < peer.goal * self.seconds]
        return [*dict.fromkeys(missed), *([duration(self.limit)] if 0 < self.limit < self.seconds else [])]


Results = dict[str, list[Row]]


def _goal(peer: Peer) -> str:
    return f"{peer.goal:g}x" if peer.goal >= 1 else f"within {1 / peer.goal:.2g}x"


def duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 0.9995 else (1e3, "ms") if seconds >= 0.9995e-3 else (1e6, "µs")
    return f"{seconds * scale:.3g} {unit}"


def _ratio(ratio: float) -> str:
    return f"{ratio:.0f}x" if ratio >= 10 else f"{ratio:.1f}x" if ratio >= 1 else f"{ratio:.2f}x"


def markdown_row(*cells: object) -> str:
    return "| " + " | ".join(map(str, cells)) + " |"


def markdown_header(*titles: str) -> str:
    return markdown_row(*titles) + "\n|" + "---|" * len(titles)


def line(row: Row) -> str:
    peers = "; ".join(f"{peer.name} {duration(peer.seconds)}" for peer in row.peers)
    ratios = "; ".join(_ratio(peer.seconds / row.seconds) for peer in row.peers)
    notes = [f"we call {peer.name}" for peer in row.peers if not peer.goal]
    if row.misses:
        notes.insert(0, f"**misses {', '.join(row.misses)}**")
    elif row.limit or len(notes) < len(row.peers):
        notes.insert(0, "met")
    return markdown_row(row.work, row.input, duration(row.seconds), peers, ratios, "; ".join(notes))


def store(path: Path, group: str, rows: Iterable[Row], whole: bool) -> Results:
    """A `whole` group replaces the stored one. Otherwise each row replaces only its namesake."""
    results = msgspec.json.decode(path.read_bytes(), type=Results) if path.exists() else {}
    kept = [] if whole else results.get(group, [])
    results[group] = list({(row.work, row.input): row for row in (*kept, *rows)}.values())
    path.write_bytes(
        msgspec.json.format(msgspec.json.encode(results), indent=0).replace(b'{"work"', b'\n{"work"') + b"\n"
    )
    return results


def write_page(path: Path, results: Results) -> None:
    rows = [row for group in results.values() for row in group]
    conditions = "; ".join(sorted({row.conditions for row in rows}))
    parts = [f"Measured on {conditions}. {sum(bool(row.misses) for row in rows)} of {len(rows)} rows miss a goal."]
    header = markdown_header("Work", "Input", "voxproof", "Peers, fastest first", "Ratios", "Goal")
    for group in filter(results.__contains__, GROUPS):
        parts += [f"### {GROUPS[group]}", f"`--only {group}`", "\n".join([header, *map(line, results[group])])]
    before, rest = path.read_text().split(START)
    path.write_text(before + START + "\n" + "\n\n".join(parts) + "\n\n" + rest[rest.index(END) :])
