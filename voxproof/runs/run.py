"""The run folder. `run.json` is written last and names the snapshots that count, so a kill at any moment is safe."""

import os
from dataclasses import dataclass
from pathlib import Path

import msgspec

from voxproof.engines.base import SNAPSHOT_PREFIX, snapshot_stem
from voxproof.io.atomic import write_text
from voxproof.io.stored import checksum, read_stored, verify
from voxproof.nets.calibration import Novelty
from voxproof.settings import Settings, require

FORMAT = 2
SEEN = "seen.txt"
VALIDATED = "validated:"
"""In that file, a hash is there a second time after this if its object was never trained on."""


class Checkpoint(Settings, frozen=True):
    """One validation. `loss` is the mean since the one before, and `train` is the accuracy on a sample.

    `validation` is None where there are too few objects to hold any out. `temperature` and `novelty` calibrate this
    iteration's weights. `confused` has the pairs of classes that validation often took for each other, and how often.
    """

    iteration: int
    loss: float
    train: float
    validation: float | None
    test: float | None
    step_seconds: float
    waited_seconds: float
    temperature: float = 1
    novelty: Novelty | None = None
    confused: tuple[tuple[str, str, float], ...] = ()


class Progress(Settings, frozen=True):
    """The sums over the steps since the last checkpoint."""

    steps: int = 0
    loss: float = 0
    step_seconds: float = 0
    waited_seconds: float = 0


class Record(Settings, frozen=True):
    """What `run.json` holds. The defaults are those of format 1.

    Args:
        fingerprint: Hashes of the net, of the solver but for its length, and of the data's content.
        name: What the user calls the run.
        parent: The model that it started from.
        stratified: How held-out splits are chosen (see `index`).
        chosen: The iteration whose weights are the model.
        since: Steps after the last checkpoint that the last snapshot holds.
        checksums: The SHA-256 of each snapshot file.
    """

    format: int
    recipe: str
    classes: tuple[str, ...]
    seed: int
    iterations: int
    batch_size: int
    engine: str
    device: str
    precision: str
    data: str
    objects: dict[str, int]
    fingerprint: dict[str, str]
    versions: dict[str, str]
    checks: tuple[Checkpoint, ...] = ()
    name: str = ""
    parent: str = ""
    stratified: bool = True
    chosen: int | None = None
    since: Progress = msgspec.field(default_factory=Progress)
    checksums: dict[str, str] = msgspec.field(default_factory=dict)

    @property
    def done(self) -> int:
        """The iteration of the last snapshot."""
        return (self.checks[-1].iteration if self.checks else 0) + self.since.steps

    @property
    def best(self) -> Checkpoint:
        """The checkpoint that validation chose. The test split has no say."""
        require(self.checks, "the run has not reached its first validation yet")
        return max(
            self.checks, key=lambda check: (check.iteration == self.chosen, check.validation or 0, check.iteration)
        )

    @property
    def seconds(self) -> float:
        """The time that the steps have taken."""
        return sum(check.step_seconds for check in self.checks) + self.since.step_seconds


@dataclass(frozen=True)
class Run:
    """A run folder, as `train` returns it. It can stand for a model or for its folder's path.

    Args:
        folder: Where it is.
        record: Its settings, and its learning curves in `record.checks`.

    Example:
        `Run.open("runs/first").record.best.validation`
    """

    folder: Path
    record: Record

    @classmethod
    def open(cls, folder: str | os.PathLike[str]) -> Run:
        path = Path(folder, "run.json")
        require(path.is_file(), f"{folder} is not a run folder: it has no run.json")
        return cls(Path(folder), read_stored(Record, path, FORMAT))

    def __fspath__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        record = self.record
        accuracy = record.best.validation if record.checks else None
        scored = "" if accuracy is None else f", validation accuracy {accuracy:.3f}"
        return f"Run({self.folder}: {record.recipe}, {record.done:,} of {record.iterations:,} iterations{scored})"

    @property
    def chosen(self) -> int:
        """The iteration whose weights are the model: validation's choice, or before there is one the last snapshot."""
        return self.record.best.iteration if self.record.checks else self.record.done

    @property
    def weights(self) -> Path:
        require(self.record.done, f"{self.folder} has no snapshot yet: run its `voxproof train` command again")
        return self.folder / f"{snapshot_stem(self.chosen)}.caffemodel.h5"

    def add_seen(self, hashes: set[str]) -> None:
        """Add to the hashes of the objects that the run has trained or validated on."""
        path = self.folder / SEEN
        earlier = path.read_text().split() if path.exists() else []
        write_text(path, "".join(f"{each}\n" for each in sorted(hashes.union(earlier))))

    def _last_snapshot(self) -> list[Path]:
        stem = snapshot_stem(self.record.done)
        return [self.folder / f"{stem}.{kind}.h5" for kind in ("caffemodel", "solverstate") if self.record.done]

    def verify_last_snapshot(self) -> None:
        for path in self._last_snapshot():
            verify(path, self.record.checksums.get(path.name))

    def commit(self) -> Run:
        """Store the record, then remove every snapshot but its last, and its chosen weights."""
        kept = {path.name: path for path in (*self._last_snapshot(), *([self.weights] if self.record.done else []))}
        known = self.record.checksums
        sums = {name: known.get(name) or checksum(path) for name, path in kept.items() if path.exists()}
        run = Run(self.folder, self.record.replace(format=FORMAT, checksums=sums))
        write_text(self.folder / "run.json", run.record.to_json(indent=1) + "\n")
        for path in self.folder.glob(f"{SNAPSHOT_PREFIX}_iter_*"):
            if path.name not in kept:
                path.unlink()
        return run
