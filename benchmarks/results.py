"""The stored timings, and the tables that docs/speed.md shows of them."""

from pathlib import Path

import msgspec

from voxproof.io.atomic import write_bytes, write_text
from voxproof.seeding import digest

GROUPS = {
    "files": "One file",
    "folders": "Folders and large files",
    "frames": "Frames",
    "training": "Training",
    "batches": "Batches",
    "sweeps": "Robustness sweeps",
}
START, END = "<!-- benchmarks: start -->\n", "<!-- benchmarks: end -->"


class Goal(msgspec.Struct, frozen=True):
    """We may take `share` of the fastest peer's time, plus `slack` seconds. With no peer, `slack` is the limit."""

    share: float = 0.5
    slack: float = 0

    def __str__(self) -> str:
        if not self.share:
            return duration(self.slack)
        if self.share < 1:
            return f"{1 / self.share:.2g}x"
        words = "level" if self.share == 1 else f"within {self.share:g} times"
        return words + f", give or take {self.slack:g} s" * bool(self.slack)


class Row(msgspec.Struct):
    """`peers` has the seconds of each, the fastest first. `stamp` stands for the code, data and machine."""

    group: str
    work: str
    given: str
    seconds: float
    peers: dict[str, float]
    goal: Goal
    conditions: str
    stamp: str

    @property
    def met(self) -> bool:
        return self.seconds <= self.goal.share * min(self.peers.values(), default=0) + self.goal.slack


def stamp(root: Path, *settings: object) -> str:
    """Changes with the settings, and with any source file or model."""
    kinds = ("voxproof/**/*.py", "voxproof/models/*/model.json", "layers/*.py", "benchmarks/**/*.py")
    return digest([path.read_bytes() for kind in kinds for path in sorted(root.glob(kind))], settings)[:12]


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1e3:.3g} ms"


def line(row: Row) -> str:
    peers = "; ".join(f"{name} {duration(seconds)}" for name, seconds in row.peers.items())
    ratios = "; ".join(f"{seconds / row.seconds:.2f}x" for seconds in row.peers.values())
    verdict = f"{row.goal}: {'met' if row.met else '**missed**'}"
    return "| " + " | ".join([row.work, row.given, duration(row.seconds), peers, ratios, verdict]) + " |"


def load(path: Path) -> dict[str, Row]:
    return msgspec.json.decode(path.read_bytes(), type=dict[str, Row]) if path.exists() else {}


def save(path: Path, page: Path, stored: dict[str, Row]) -> None:
    """Write the rows to `path`, and their tables between the markers of `page`."""
    write_bytes(path, msgspec.json.format(msgspec.json.encode(stored), indent=1), b"\n")
    rows = list(stored.values())
    conditions = "; ".join(sorted({row.conditions for row in rows}))
    parts = [f"Measured on {conditions}. {sum(row.met for row in rows)} of {len(rows)} rows meet their goal."]
    header = "| Job | Input | voxproof | Peers | Ratios | Goal |\n|---|---|--:|---|---|---|"
    for group, title in GROUPS.items():
        if lines := [line(row) for row in rows if row.group == group]:
            parts += [f"### {title}", f"`--only {group}`", "\n".join([header, *lines])]
    before, rest = page.read_text("utf-8").split(START)
    write_text(page, before + START + "\n" + "\n\n".join(parts) + "\n\n" + rest[rest.index(END) :])
