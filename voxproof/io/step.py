"""STEP solids, meshed by Open CASCADE through cascadio. Parts may each have their own units, so all become mm."""

import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from voxproof.errors import VoxproofError
from voxproof.geometry.cloud import Mesh
from voxproof.io import gltf
from voxproof.io.libraries import require_extra

# Tolerances are relative, so that a watch part and a ship get as many triangles. cascadio imports trimesh if it can,
# which would take longer than the meshing.
_MESHING = """
import sys
sys.modules["trimesh"] = None
import cascadio
glb = cascadio.load(sys.stdin.buffer.read(), tol_linear=0.002, tol_angular=0.3, tol_relative=True, use_parallel=False)
with open(sys.argv[1], "wb") as file:
    file.write(glb)
"""


def read(path: Path) -> Mesh:
    require_extra("step", "STEP", "cascadio")
    content = path.read_bytes().removeprefix(b"\xef\xbb\xbf")
    if b"ISO-10303-21" not in content[:1024]:
        raise VoxproofError("not a STEP file: it must begin with ISO-10303-21")
    if b"END-ISO-10303-21" not in content:
        raise VoxproofError("truncated: there is no END-ISO-10303-21 line")
    with tempfile.TemporaryDirectory() as folder:
        # Open CASCADE prints on standard output, and a bad file can crash it, so it gets a process of its own.
        output = Path(folder) / "mesh.glb"
        done = subprocess.run([sys.executable, "-Pc", _MESHING, output], input=content, capture_output=True)
        glb = output.read_bytes() if done.returncode == 0 else b""
    mesh = gltf.decode(glb, path.parent) if glb else None
    if not isinstance(mesh, Mesh):
        cause = "".join(done.stderr.decode(errors="replace").strip().splitlines()[-1:])[:120]
        raise VoxproofError(f"a damaged STEP file, or one with no surfaces ({cause or 'nothing was meshed'})")
    # The mesh comes as float32 metres, whose last digits are noise.
    return replace(mesh, vertices=(mesh.vertices * 1000).round(5), units="mm")
