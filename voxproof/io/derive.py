"""Making one tree of files from another, so that the work resumes and nobody's files are lost.

Each output's header carries a stamp: hashes of its source's bytes and of the settings. The stamp alone says whether
the output is current, outdated or someone else's, so there is no journal to fall out of step with the files.
"""

import hashlib
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from voxproof.errors import VoxproofError, errors_about
from voxproof.geometry.cloud import Mesh, Points
from voxproof.geometry.points import as_points
from voxproof.io import pcd, ply
from voxproof.io.atomic import write_bytes
from voxproof.io.files import SUFFIXES
from voxproof.io.lock import own_folder
from voxproof.io.tree import file_keys, normal_name, relative_files
from voxproof.parallel import run_jobs
from voxproof.progress import log, track
from voxproof.seeding import digest
from voxproof.settings import require

Make = Callable[[Path, str], Iterable[tuple[str, Mesh | Points]]]
"""From a source and its key, each output's addition to the stem and its content. `Derivation.last` comes last."""

REMEDY = "choose another destination, or pass --force to replace it"
_STAMP = re.compile(rb"voxproof source (\w+) settings (\w+)")


@dataclass(frozen=True)
class Derivation:
    """What to make of each file. `settings` is any text that changes when the outputs would.

    A `seeded` product's outputs also depend on their keys.
    """

    activity: str
    make: Make
    settings: str
    suffix: str = ".pcd"
    last: str = ""
    seeded: bool = False

    def stamp(self, key: str) -> str:
        return (digest(self.settings, key) if self.seeded else digest(self.settings))[:16]


@dataclass
class Outcome:
    """How many sources were made anew and how many were current, and one line for each that failed."""

    made: int = 0
    current: int = 0
    failures: list[str] = field(default_factory=list)


def content_hash(path: Path) -> str:
    with errors_about(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def read_stamp(path: Path) -> tuple[str, str] | None:
    """The hashes of the source and the settings that a file was made from, if voxproof made it."""
    with errors_about(path), path.open("rb") as file:
        stamp = _STAMP.search(file.read(512))
    return (stamp[1].decode(), stamp[2].decode()) if stamp else None


def _stamped(content: Mesh | Points, stamp: str) -> tuple[bytes | memoryview, ...]:
    if isinstance(content, Mesh):
        return (ply.encode(content).replace(b"\nelement ", f"\ncomment {stamp}\nelement ".encode(), 1),)
    header, body = pcd.encode(as_points(content), (0, 0, 0, 1, 0, 0, 0))
    return header.replace(b"\nVERSION ", f"\n# {stamp}\nVERSION ".encode(), 1), body


@dataclass(frozen=True)
class _Job:
    source: Path
    key: str
    stem: Path
    product: Derivation
    force: bool

    def output(self, addition: str) -> Path:
        return self.stem.with_name(self.stem.name + addition + self.product.suffix)

    def earlier_source(self, output: Path, settings: str) -> str | None:
        """The hash of the source that `output` was made from with these settings. Any other file is protected."""
        if not output.exists():
            return None
        require(not output.samefile(self.source), f"{self.source}: the output would replace it")
        stamp = read_stamp(output)
        if stamp and stamp[1] == settings:
            return stamp[0]
        cause = "was made with other settings" if stamp else "exists"
        require(self.force, f"{output}: {cause}; {REMEDY}")
        return None

    def run(self) -> tuple[bool, str] | str:
        """Whether anything had to be made, and the source's hash; or the line that says why it could not be."""
        settings = self.product.stamp(self.key)
        try:
            source = content_hash(self.source)
            if self.earlier_source(self.output(self.product.last), settings) == source:
                return False, source
            for addition, content in self.product.make(self.source, self.key):
                self.earlier_source(self.output(addition), settings)
                write_bytes(self.output(addition), *_stamped(content, f"voxproof source {source} settings {settings}"))
        except VoxproofError as error:
            return str(error)
        return True, source


def _tidy(destination: Path, jobs: Sequence[_Job], sources: Collection[str]) -> None:
    """Remove the old output of a source that has moved, which would stand in two classes or two splits.

    Any other output without a source may be all that is left of it, or belong to another tree, so it stays.
    """
    product, orphans = jobs[0].product, []
    stems = {job.stem for job in jobs}
    for path in (destination / name for name in relative_files(destination) if name.endswith(product.suffix)):
        stem = path.with_suffix("")
        if (stem.with_suffix("") if product.last else stem) in stems or not (stamp := read_stamp(path)):
            continue
        old_key = normal_name(stem.relative_to(destination).as_posix())
        if stamp[0] in sources and stamp[1] == product.stamp(old_key):
            path.unlink()
        else:
            orphans.append(path)
    if orphans:
        log.warning("%s also holds %d outputs of other sources, such as %s", destination, len(orphans), orphans[0])


def _plan(source: Path, destination: Path, suffix: str) -> list[tuple[Path, str, Path]]:
    """Each source file, its key, and its output's path without the suffix."""
    require(source.exists(), f"{source}: no such file or folder")
    if source.is_file():
        named = destination.suffix.lower() in SUFFIXES and not destination.is_dir()
        require(not named or destination.suffix == suffix, f"{destination}: the output must end in {suffix}")
        return [(source, normal_name(source.stem), destination.with_suffix("") if named else destination / source.stem)]
    inside = destination.resolve().is_relative_to(source.resolve())
    require(not inside, f"{destination} is within {source}, where outputs would be taken for inputs")
    names = relative_files(source)
    require(names, f"{source}: no file here ends in {', '.join(SUFFIXES)}")
    return [
        (source / name, normal_name(key), destination / key) for name, key in zip(names, file_keys(names), strict=True)
    ]


def derive_files(
    source: Path,
    destination: Path,
    product: Derivation,
    force: bool,
    workers: int | None,
    cluster: str | None,
    reported: Collection[str] = (),
    only: Collection[str] | None = None,
) -> Outcome:
    """Make `product` of a file, or of each file of a tree, or `only` of those with certain keys.

    A bad file is logged and counted, unless its line was `reported` before, and the rest go on.
    """
    if cluster:  # Its workers have their own working folders.
        source, destination = source.absolute(), destination.absolute()
    jobs = [_Job(*paths, product, force) for paths in _plan(source, destination, product.suffix)]
    jobs = [job for job in jobs if only is None or job.key in only]
    outcome, sources = Outcome(), set()
    with own_folder(destination if source.is_dir() else None, wait=True):
        for result in track(run_jobs(_Job.run, jobs, workers, cluster), product.activity, len(jobs), "files"):
            if not isinstance(result, str):
                outcome.made += result[0]
                outcome.current += not result[0]
                sources.add(result[1])
            elif result not in reported:
                log.error(result)
                outcome.failures.append(result)
        if source.is_dir():
            _tidy(destination, jobs, sources)
    return outcome
