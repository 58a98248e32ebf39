"""What a user can set about a run, beside its recipe."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from voxproof.corrupt import Corruption
from voxproof.feed.data import Data
from voxproof.feed.settings import Sources
from voxproof.settings import require


@dataclass(frozen=True, kw_only=True)
class Options:
    """`train` describes most of these. Each that is given replaces what the recipe or the files say.

    Args:
        sources: The data. With no paths, it is the net's own source.
        given: The data as the user gave it, which may be arrays.
        as_published: Follow the papers' experiments and the runs of format 1. The same share of each class is held
            out, validation comes at exactly `test_interval`, and the best one wins however narrowly.
        track_test: Record the test accuracy at each validation too, for the first paper's protocol.
    """

    sources: Sources = Sources(())
    given: Data | None = None
    iterations: int | None = None
    epochs: float | None = None
    seed: int | None = None
    lr: float | None = None
    batch_size: int | None = None
    encoding: Any = None
    augment: Sequence[Corruption] = ()
    start_from: Any = None
    pretrained: Path | None = None
    teachers: Sequence[Any] = ()
    name: str | None = None
    trust_code: bool = False
    as_published: bool = False
    track_test: bool = False

    def __post_init__(self) -> None:
        iterations, seed = self.iterations, self.seed
        require(iterations is None or 1 <= iterations < 2**31, f"iterations must be at least 1, not {iterations}")
        require(seed is None or 0 <= seed < 2**31, f"the seed must be from 0 to {2**31 - 1}, not {seed}")
        require(iterations is None or self.epochs is None, "give --iterations or --epochs, not both")
        for name, value in (("epochs", self.epochs), ("the learning rate", self.lr)):
            require(value is None or 0 < value < math.inf, f"{name} must be a number above 0, not {value}")
