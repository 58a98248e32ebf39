"""Measurements other than trials, each kept as one small file beside the trials' results."""

from pathlib import Path
from typing import ClassVar, Self

from voxproof.io.atomic import write_text
from voxproof.io.stored import read_stored
from voxproof.settings import Settings

FORMAT = 1


class Stored(Settings, frozen=True):
    """`key` is a hash of everything that the measurement depends on. With one for each net, `FILE` has a `{}`."""

    FILE: ClassVar[str]
    format: int
    key: str

    @classmethod
    def find(cls, folder: Path, net: str = "") -> Self | None:
        path = folder / cls.FILE.format(net)
        return read_stored(cls, path, FORMAT) if path.exists() else None

    @classmethod
    def current(cls, folder: Path, key: str, net: str = "") -> Self | None:
        found = cls.find(folder, net)
        return found if found and found.key == key else None

    def save(self, folder: Path, net: str = "") -> Self:
        write_text(folder / self.FILE.format(net), self.to_json(indent=-1) + "\n")
        return self
