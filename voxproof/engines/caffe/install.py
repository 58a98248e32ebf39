"""Finding real Caffe, installing it, and the launcher that starts it with our layer."""

import asyncio
import os
import platform
import shlex
import shutil
import subprocess
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from voxproof.errors import VoxproofError
from voxproof.io.atomic import atomic
from voxproof.paths import caffe_folder, shipped
from voxproof.progress import log
from voxproof.settings import require

# Caffe's own pins can no longer be met, so the libraries that it was built against are solved without it.
_CAFFE = "caffe ==1.0 py38h651ffd7_210"
_LIBRARIES = (
    *("python 3.8.*", "libopencv 4.3.*", "boost 1.72.*", "gflags 2.2.*", "glog 0.4.*", "hdf5 1.10.6.*"),
    *("libprotobuf 3.12.*", "protobuf 3.12.*", "snappy 1.1.*", "libblas * *openblas"),
    *("lmdb", "leveldb", "six", "scipy", "scikit-image", "h5py"),
)
_COMPLETE = ".voxproof-complete"
_LAUNCHER_MARK = "# Written by `voxproof setup`."
# Caffe takes either kind of snapshot file for the other without a word, or stops with a stack trace that names neither.
_SNAPSHOT_CHECK = r"""refuse() {  # the option, its file, the kind it needs, the kind it got, the option for that kind
  right="${2%."$4"*}.$3${2##*."$4"}"
  [ -e "$right" ] || right="$right (which does not exist)"
  printf 'caffe: error: %s takes a .%s file, such as %s; %s goes with %s\n' "$1" "$3" "$right" "$2" "$5" >&2
  exit 1
}
option=
for argument do
  case $argument in -*=*) option=${argument%%=*} argument=${argument#*=} ;; esac
  case ${option#-}:$argument in
    snapshot:*.caffemodel | -snapshot:*.caffemodel | snapshot:*.caffemodel.h5 | -snapshot:*.caffemodel.h5)
      refuse -snapshot "$argument" solverstate caffemodel -weights ;;
    weights:*.solverstate | -weights:*.solverstate | weights:*.solverstate.h5 | -weights:*.solverstate.h5)
      refuse -weights "$argument" caffemodel solverstate -snapshot ;;
  esac
  case $argument in -*) option=$argument ;; *) option= ;; esac
done"""
MISSING = "no Caffe found: run `voxproof setup`, or set CAFFE_ROOT to your own build"


@dataclass(frozen=True)
class Caffe:
    """A `caffe` binary, the Python that it embeds, and the folder of pycaffe where that Python lacks it."""

    binary: Path
    python: Path
    pycaffe: Path | None = None

    @property
    def has_cuda(self) -> bool:
        return "libcudart" in subprocess.run(["ldd", self.binary], capture_output=True, text=True).stdout

    def sees_gpu(self) -> bool:
        query = [str(self.binary), "device_query", "-gpu", "0"]
        return self.has_cuda and subprocess.run(query, capture_output=True).returncode == 0

    def search_paths(self) -> dict[str, str]:
        # The embedded Python takes its home from the first python3 on PATH.
        modules = [shipped("layers"), *filter(None, [self.pycaffe])]
        return {"PATH": str(self.python.parent), "PYTHONPATH": os.pathsep.join(map(str, modules))}

    def environment(self) -> dict[str, str]:
        """The variables under which `binary` and `python` find pycaffe, our layer and its worker."""
        first = {
            name: os.pathsep.join(filter(None, [value, os.environ.get(name)]))
            for name, value in self.search_paths().items()
        }
        return {**os.environ, **first, "VOXPROOF_PYTHON": sys.executable}


def _is_launcher(path: Path) -> bool:
    with path.open("rb") as file:
        return _LAUNCHER_MARK.encode() in file.read(200)


def _with_python(binary: Path, pycaffe: Path | None) -> Caffe | None:
    """Pair a user's binary with the first Python that imports its pycaffe."""
    chosen = os.environ.get("CAFFE_PYTHON")
    folders = [str(binary.parent), *os.get_exec_path()]
    pythons = [Path(chosen)] if chosen else [Path(folder, "python3") for folder in folders]
    for python in filter(Path.is_file, dict.fromkeys(pythons)):
        caffe = Caffe(binary, python.absolute(), pycaffe)
        probe = [str(python), "-c", "import caffe; caffe.Layer"]
        if subprocess.run(probe, env=caffe.environment(), cwd="/", capture_output=True).returncode == 0:
            return caffe
    return None


def _users_caffe() -> Caffe | None:
    if root := os.environ.get("CAFFE_ROOT"):
        folder = Path(root).absolute()
        binaries = [path for name in ("build/tools/caffe", "bin/caffe") if (path := folder / name).is_file()]
        require(binaries, f"CAFFE_ROOT is {root}, which has neither build/tools/caffe nor bin/caffe")
        caffe = _with_python(binaries[0], folder / "python" if (folder / "python" / "caffe").is_dir() else None)
        require(caffe, f"no Python imports the pycaffe of {root}: run `make pycaffe` there, or set CAFFE_PYTHON")
        return caffe
    for directory in os.get_exec_path():
        binary = Path(directory, "caffe").absolute()
        if shutil.which(binary) and not _is_launcher(binary):
            if caffe := _with_python(binary, None):
                return caffe
            log.warning("%s is passed over, because no Python imports its pycaffe: set CAFFE_PYTHON", binary)
    return None


def find_caffe() -> Caffe | None:
    """The Caffe under CAFFE_ROOT, else one on PATH that has pycaffe, else the one that `setup` installed."""
    folder = caffe_folder()
    installed = Caffe(folder / "bin" / "caffe", folder / "bin" / "python") if (folder / _COMPLETE).exists() else None
    return _users_caffe() or installed


def require_caffe() -> Caffe:
    if caffe := find_caffe():
        return caffe
    raise VoxproofError(MISSING)


async def _download(folder: Path) -> None:
    import rattler

    gateway = rattler.Gateway()
    records = await rattler.solve(
        ["conda-forge"], _LIBRARIES, gateway=gateway, virtual_packages=rattler.VirtualPackage.detect()
    )
    found = await gateway.query(["conda-forge"], ["linux-64"], [_CAFFE], recursive=False)
    await rattler.install([*records, found[0][0]], folder, show_progress=sys.stderr.isatty())


def install_caffe() -> Caffe:
    """Install conda-forge's BVLC Caffe 1.0 (440 MB), unless a Caffe is there already."""
    if caffe := find_caffe():
        return caffe
    supported = (platform.system(), platform.machine()) == ("Linux", "x86_64")
    require(supported, "Caffe is published for Linux on x86-64 only: set CAFFE_ROOT to your own, or use --engine torch")
    folder = caffe_folder()
    log.info("Installing Caffe 1.0 from conda-forge into %s (440 MB)", folder)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not (folder / _COMPLETE).exists():
            # Packages hold their own path, so they cannot be unpacked elsewhere and moved in when whole.
            shutil.rmtree(folder, ignore_errors=True)
            try:
                asyncio.run(_download(folder))
            except Exception as error:  # rattler's errors share no base class
                raise VoxproofError(f"cannot install Caffe from conda-forge: {' '.join(str(error).split())}") from None
            (folder / _COMPLETE).touch()
    return require_caffe()


def launcher_path() -> Path:
    return Path(sysconfig.get_path("scripts"), "caffe")


def has_launcher() -> bool:
    return launcher_path().is_file() and _is_launcher(launcher_path())


def write_launcher(caffe: Caffe) -> Path:
    """Put a `caffe` command beside `voxproof`. A real Caffe of that name is left alone."""
    path = launcher_path()
    require(has_launcher() or not path.exists(), f"{path} exists, and is not voxproof's launcher: see docs/caffe.md")
    binary = shlex.quote(str(caffe.binary))
    lines = ["#!/bin/sh", _LAUNCHER_MARK, f"export VOXPROOF_PYTHON={shlex.quote(sys.executable)}"]
    lines += [
        f'export {name}={shlex.quote(value)}"${{{name}:+:${name}}}"' for name, value in caffe.search_paths().items()
    ]
    lines.append(_SNAPSHOT_CHECK)
    if caffe.has_cuda:
        lines += [
            'case " $* " in',
            "  *-gpu[\\ =]*) ;;",
            f'  *) {binary} device_query -gpu 0 >/dev/null 2>&1 && set -- "$@" -gpu 0 ;;',
            "esac",
        ]
    with atomic(path) as partial:
        partial.write_text("\n".join([*lines, f'exec {binary} "$@"', ""]))
        partial.chmod(0o755)
    return path
