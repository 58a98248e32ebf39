"""Measurements other than trials, each kept as one small file beside the trials' results."""

from pathlib import Path
from typing import ClassVar, Self

from voxproof.io.atomic import write_text
from voxproof.io.files import naming
from voxproof.settings import Settings
from voxproof.study.run import require_format

FORMAT = 1


class Stored(Settings, frozen=True):
    """`key` is a hash of everything that the measurement depends on."""

    FILE: ClassVar[str]
    format: int
    key: str

    @classmethod
    def find(cls, folder: Path) -> Self | None:
        path = folder / cls.FILE
        if not path.exists():
            return None
        with naming(path):
            content = path.read_bytes()
        require_format(content, path, FORMAT)
        return cls.from_json(content, path)

    def save(self, folder: Path) -> Self:
        write_text(folder / self.FILE, self.to_json(indent=-1) + "\n")
        return self
