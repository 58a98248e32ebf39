"""Making one tree of files from another, so that the work resumes and nobody's files are lost.

Each output's header carries a stamp: hashes of its source's bytes and of the settings. The stamp says whether the
output is current. One that is not is replaced only if the destination's record (`io.origins`) says that it came from
the same source.
"""

import hashlib
import re
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from voxproof.errors import VoxproofError, errors_about
from voxproof.geometry.cloud import Cloud, Mesh, Points
from voxproof.io import pcd, ply
from voxproof.io.atomic import write_bytes
from voxproof.io.files import SUFFIXES, companions
from voxproof.io.lock import own_folder
from voxproof.io.origins import Origins
from voxproof.io.tree import file_keys, normal_name, relative_files, survey
from voxproof.parallel import run_jobs
from voxproof.progress import log, track
from voxproof.seeding import digest
from voxproof.settings import require

type Make = Callable[[Path, str], Iterable[tuple[str, Mesh | Cloud | Points]]]
"""From a source and its key, each output's addition to the stem and its content. `Derivation.last` comes last."""

REMEDY = "choose another destination, or pass --force to replace it"
_FIRST = re.compile(rb"voxproof source \w+ settings \w+ first (\w+)")
_STAMP = re.compile(rb"voxproof source (\w+) settings (\w+)")


@dataclass(frozen=True)
class Derivation:
    """What to make of each file. `settings` is any text that changes when the outputs would.

    Where it is `seeded`, the outputs also depend on their keys. `is_outdated(source, output)` may say that an output
    with the right stamp must be made again all the same.
    """

    activity: str
    make: Make
    settings: str
    suffix: str = ".pcd"
    last: str = ""
    seeded: bool = False
    is_outdated: Callable[[Path, Path], bool] | None = None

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
        own = hashlib.file_digest(file, "sha256").hexdigest()[:32]
    others = [content_hash(other) for other in companions(path) if other.suffix.lower() != path.suffix.lower()]
    return digest(own, others)[:32] if others else own


def read_stamp(path: Path) -> tuple[str, str] | None:
    """The hashes of the source and the settings that a file was made from, if voxproof made it."""
    with errors_about(path), path.open("rb") as file:
        stamp = _STAMP.search(file.read(512))
    return (stamp[1].decode(), stamp[2].decode()) if stamp else None


def first_source(path: Path) -> str | None:
    """The hash of the file that this one was made from, through however many steps, if voxproof made it."""
    with errors_about(path), path.open("rb") as file:
        head = file.read(512)
    found = _FIRST.search(head) or _STAMP.search(head)
    return found[1].decode() if found else None


def _stamped(content: Mesh | Cloud | Points, stamp: str) -> tuple[bytes | memoryview, ...]:
    if isinstance(content, Mesh):
        return (ply.encode(content).replace(b"\nelement ", f"\ncomment {stamp}\nelement ".encode(), 1),)
    header, body = pcd.encode(content if isinstance(content, Cloud) else Cloud(content))
    return header.replace(b"\nVERSION ", f"\n# {stamp}\nVERSION ".encode(), 1), body


@dataclass(frozen=True)
class _Job:
    """`earlier` is the hash that this source had when its outputs were last made, if the record knows of that."""

    source: Path
    key: str
    stem: Path
    derivation: Derivation
    earlier: str | None
    force: bool
    remedy: str

    def output(self, addition: str) -> Path:
        return self.stem.with_name(self.stem.name + addition + self.derivation.suffix)

    def is_current(self, output: Path, source: str, settings: str) -> bool:
        """Whether `output` is made already. If it is a file that this job may not replace, that is an error."""
        if not output.exists():
            return False
        require(not output.samefile(self.source), f"{self.source}: the output would replace it")
        if not (stamp := read_stamp(output)):
            cause = "exists"
        elif stamp[1] != settings:
            cause = "was made with other settings"
        elif stamp[0] in (source, self.earlier):
            return stamp[0] == source
        else:
            cause = f"is not known to have been made from {self.source}"
        require(self.force, f"{output}: {cause}; {self.remedy}")
        return False

    def run(self) -> tuple[bool, str] | str:
        """Whether anything had to be made, and the source's hash; or the line that says why it could not be."""
        settings = self.derivation.stamp(self.key)
        try:
            source = content_hash(self.source)
            last, is_outdated = self.output(self.derivation.last), self.derivation.is_outdated
            if self.is_current(last, source, settings) and not (is_outdated and is_outdated(self.source, last)):
                return False, source
            first = first_source(self.source)
            stamp = f"voxproof source {source} settings {settings}" + (f" first {first}" if first else "")
            for addition, content in self.derivation.make(self.source, self.key):
                self.is_current(self.output(addition), source, settings)
                write_bytes(self.output(addition), *_stamped(content, stamp))
        except VoxproofError as error:
            return str(error)
        return True, source


def _tidy(origins: Origins, derivation: Derivation, planned: Collection[str], sources: Collection[str]) -> None:
    """Remove the old output of a file that has moved within its tree, which would stand in two classes or two splits.

    Any other output without a source may be all that is left of it, or belong to another tree, so it stays.
    """
    orphans, removed = [], []
    for file in survey(origins.folder).files:
        path, stem = origins.folder / file, file.removesuffix(derivation.suffix)
        name = (stem.rpartition(".")[0] + derivation.last + derivation.suffix) if derivation.last else file
        if stem == file or name in planned or not (stamp := read_stamp(path)):
            continue
        if stamp == (origins.made.get(name), derivation.stamp(normal_name(stem))) and stamp[0] in sources:
            path.unlink()
            removed.append(name)
        else:
            orphans.append(path)
    origins.forget(removed)
    if orphans:
        log.warning("%s also holds %d outputs of other sources, such as %s", origins.folder, len(orphans), orphans[0])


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
    derivation: Derivation,
    force: bool,
    workers: int | None,
    cluster: str | None,
    reported: Collection[str] = (),
    only: Collection[str] | None = None,
    remedy: str = REMEDY,
) -> Outcome:
    """Make the outputs of a file, or of each file of a tree. A bad file is logged and counted, and the rest go on.

    Args:
        source: A file or a folder.
        destination: A folder, which mirrors the source; or the one output of a file.
        derivation: What to make of each file.
        force: Also replace files that were not made from this source with these settings.
        workers: Threads. By default, one for each core.
        cluster: The address of a Dask scheduler, whose workers then do the jobs.
        reported: Failures' lines that were logged before, and are not counted again.
        only: The keys of the files to work on. By default, all.
        remedy: What to advise where a file is in the way.

    Example:
        `derive_files(Path("meshes"), Path("ply"), Derivation("Copying", make, "copy", ".ply"), False, None, None)`
    """
    if cluster:  # Its workers have their own working folders.
        source, destination = source.absolute(), destination.absolute()
    plan, is_tree = _plan(source, destination, derivation.suffix), source.is_dir()
    folder = destination if is_tree else plan[0][2].parent
    ending = derivation.last + derivation.suffix
    planned = {stem.relative_to(folder).as_posix() + ending: (file, key, stem) for file, key, stem in plan}

    def present_hash(name: str) -> str | None:
        with suppress(VoxproofError):  # The file's own job reports it.
            return content_hash(planned[name][0])
        return None

    outcome, sources = Outcome(), set()
    with own_folder(folder if is_tree else None, wait=True), Origins(folder, source, planned, present_hash) as origins:
        jobs = {
            name: _Job(file, key, stem, derivation, origins.made.get(name), force, remedy)
            for name, (file, key, stem) in planned.items()
            if only is None or key in only
        }
        results = track(run_jobs(_Job.run, jobs.values(), workers, cluster), derivation.activity, len(jobs), "files")
        for result, name in zip(results, jobs, strict=True):
            if not isinstance(result, str):
                outcome.made += result[0]
                outcome.current += not result[0]
                sources.add(result[1])
                origins.note(name, *result)
            elif result not in reported:
                log.error(result)
                outcome.failures.append(result)
        if is_tree:
            _tidy(origins, derivation, planned, sources)
    return outcome
