"""The run folder. `run.json` is written last and names the snapshots that count, so a kill at any moment is safe."""

import os
from dataclasses import dataclass
from pathlib import Path

from voxproof.engines.base import SNAPSHOT_PREFIX, snapshot_stem
from voxproof.io.atomic import write_text
from voxproof.io.stored import read_stored
from voxproof.settings import Settings, require

FORMAT = 1


class Checkpoint(Settings, frozen=True):
    """One point of the curves. `loss` is the mean since the last check; `train` is measured on a sample.

    Dividing the scores by `temperature` calibrates them on the validation split.
    """

    iteration: int
    loss: float
    train: float
    validation: float
    test: float | None
    step_seconds: float
    waited_seconds: float
    temperature: float = 1


class Record(Settings, frozen=True):
    """What `run.json` holds. `fingerprint` covers the net, the solver but for its length, and the data's content."""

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

    @property
    def done(self) -> int:
        return self.checks[-1].iteration if self.checks else 0

    @property
    def best(self) -> Checkpoint:
        """The check with the best validation accuracy, and the latest of equals. The test split has no say."""
        return max(self.checks, key=lambda check: (check.validation, check.iteration))


@dataclass(frozen=True)
class Run:
    folder: Path
    record: Record

    @classmethod
    def open(cls, folder: str | os.PathLike[str]) -> Run:
        path = Path(folder, "run.json")
        require(path.is_file(), f"{folder} is not a run folder: it has no run.json")
        return cls(Path(folder), read_stored(Record, path, FORMAT))

    @property
    def weights(self) -> Path:
        """The best snapshot's."""
        require(self.record.checks, f"{self.folder} has no snapshot yet: run its `voxproof train` command again")
        return self.folder / f"{snapshot_stem(self.record.best.iteration)}.caffemodel.h5"

    @property
    def seen_path(self) -> Path:
        """One line for each hash in `data.marks` of the training and validation objects."""
        return self.folder / "seen.txt"

    def seen(self) -> set[str]:
        return set(self.seen_path.read_text().split()) if self.seen_path.exists() else set()

    def commit(self) -> None:
        """Store the record, then remove every snapshot but its last, and its best's weights."""
        write_text(self.folder / "run.json", self.record.to_json(indent=1) + "\n")
        for path in self.folder.glob(f"{SNAPSHOT_PREFIX}_iter_*"):
            last = path.name.startswith(snapshot_stem(self.record.done) + ".")
            if not self.record.checks or not (last or path == self.weights):
                path.unlink()
