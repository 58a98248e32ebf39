"""Where each validation goes: a line, `metrics.csv`, TensorBoard, and the user's callback."""

from collections.abc import Callable
from importlib.util import find_spec

from voxproof.io.atomic import write_text
from voxproof.progress import log
from voxproof.runs.run import Checkpoint, Run

type Callback = Callable[[Checkpoint], object]

_COLUMNS = ("iteration", "loss", "train", "validation", "test", "step_seconds", "waited_seconds", "temperature")


def _write_csv(run: Run) -> None:
    """Whole, from the record, so that it can never fall out of step with a resumed run."""
    rows = [[getattr(check, name) for name in _COLUMNS] for check in run.record.checks]
    lines = [",".join("" if cell is None else f"{cell:.8g}" for cell in row) for row in rows]
    write_text(run.folder / "metrics.csv", "\n".join([",".join(_COLUMNS), *lines, ""]))


class Watcher:
    def __init__(self, run: Run, callback: Callback | None) -> None:
        self.callback, self._board = callback, None
        if find_spec("tensorboard"):
            from tensorboard.summary import Writer

            self._board = Writer(str(run.folder / "tensorboard"))

    def tell(self, run: Run) -> None:
        """About the run's newest checkpoint."""
        check = run.record.checks[-1]
        values = {name: value for name in _COLUMNS[1:5] if (value := getattr(check, name)) is not None}
        words = ", ".join(f"{name} {value:.3f}" for name, value in values.items())
        log.info("Iteration %s of %s: %s", f"{check.iteration:,}", f"{run.record.iterations:,}", words)
        _write_csv(run)
        if self._board:
            for name, value in values.items():
                self._board.add_scalar(name if name == "loss" else f"accuracy/{name}", value, check.iteration)
            self._board.flush()
        if self.callback:
            self.callback(check)

    def close(self) -> None:
        if self._board:
            self._board.close()
