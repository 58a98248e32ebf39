"""A damaged file gives valid geometry or a VoxproofError, and nothing else."""

import io
import os
import random
import re
import subprocess
import sys
from pathlib import Path

import lzf
import numpy as np
import pytest
import trimesh

from voxproof.errors import VoxproofError
from voxproof.io import Mesh, read

ROUNDS = int(os.environ.get("VOXPROOF_FUZZ_ROUNDS", 300))
WORDS = [b"", b"0", b"-1", b"2", b"7", b"1.5", b"nan", b"-inf", b"1e308", b"1e999", b"9" * 25, b"4294967295", b"1e"]
WORDS += [b"#", b"\n", b"\r", b" ", b",", b'"', b"\0", b"\xff", b"list", b"x", b"vertex", b"face", b"double"]


def samples():
    box = trimesh.creation.box()
    corners = "0 0 0\n2 0 0\n2 1 0\n1 1 0\n1 2 0\n0 2 1\n"
    polygons = "6 0 1 2 3 4 5\n4 0 2 1 3\n3 0 1 2\n"
    ply = "ply\nformat ascii 1.0\nelement vertex 6\nproperty float x\nproperty float y\nproperty float z\n"
    ply += "element face 3\nproperty list uchar int vertex_indices\nend_header\n"
    pcd = b"FIELDS x y i z\nSIZE 4 4 2 4\nTYPE F F U F\nCOUNT 1 1 2 1\nWIDTH 2\nHEIGHT 2\nPOINTS 4\nDATA "
    plain = np.arange(16, dtype="<f4").tobytes()
    packed = lzf.compress(plain, 200)
    np.save(array := io.BytesIO(), box.vertices)
    np.savez(archive := io.BytesIO(), points=box.vertices)
    return {
        "a.off": f"OFF\n6 3 0 # counts\n{corners}{polygons}".encode(),
        "text.ply": (ply + corners + polygons).encode(),
        "binary.ply": box.export(file_type="ply"),
        "text.pcd": pcd + b"ascii\n" + b"1 2.5 3 4 -5e1\n" * 4,
        "binary.pcd": pcd + b"binary\n" + plain,
        "packed.pcd": pcd + b"binary_compressed\n" + np.array([len(packed), 64], "<u4").tobytes() + packed,
        "a.obj": (re.sub(r"(?m)^(?=.)", "v ", corners) + "f 1/1 2 3 4 5 6\nf -1 -2 -3\n").encode(),
        "text.stl": box.export(file_type="stl_ascii").encode(),
        "binary.stl": box.export(file_type="stl"),
        "a.glb": box.export(file_type="glb"),
        "a.gltf": box.export(file_type="gltf", embed_buffers=True)["model.gltf"],
        "a.npz": archive.getvalue(),
        "a.bin": np.abs(np.column_stack([box.vertices + np.arange(3), np.ones(8)]), dtype="<f4").tobytes(),
        "named.txt": ("# id px py pz\n" + "".join(f"{n} {n / 3} NA 1\n{n} 2 3 4\n" for n in range(3))).encode(),
        "a.xyz": corners.encode(),
        "a.csv": ("x,y,z\n" + corners.replace(" ", ",")).encode(),
        "a.npy": array.getvalue(),
    }


def damage(content, generator):
    for _ in range(generator.randint(1, 3)):
        at = generator.randrange(len(content) + 1)
        word = generator.choice([*re.finditer(rb"[\w.]+", content)] or [re.match(b"", content)])
        content = generator.choice(
            [
                content[:at],
                content[:at] + generator.randbytes(1) + content[at + 1 :],
                content[:at] + generator.choice(WORDS) + content[at:],
                content[:at] + content[at + generator.randint(1, 20) :],
                *[content[: word.start()] + generator.choice(WORDS) + content[word.end() :]] * 2,
            ]
        )
    return content


def fuzz(path, content):
    generator = random.Random(path.name)
    refused = 0
    for _ in range(ROUNDS):
        path.write_bytes(damage(content, generator))
        try:
            geometry = read(path)
        except VoxproofError as error:
            assert len(str(error).splitlines()) == 1
            refused += 1
            continue
        points = geometry.vertices if isinstance(geometry, Mesh) else geometry.points
        assert len(points) and points.shape[1:] == (3,) and np.isfinite(points).all()
        if isinstance(geometry, Mesh):
            assert 0 <= geometry.faces.min() <= geometry.faces.max() < len(points)
    assert 0 < refused < ROUNDS


@pytest.mark.parametrize(("name", "content"), samples().items(), ids=samples())
def test_damage_is_survived(tmp_path, name, content):
    fuzz(tmp_path / name, content)


def test_compiled_code_stays_inside_its_arrays(tmp_path):
    """Compiled, a stray index may go unnoticed; with bounds checks it raises IndexError."""
    environment = os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, __file__], cwd=tmp_path, env=environment, check=True)


if __name__ == "__main__":
    import numba  # noqa: F401 (once it is loaded, even small files go through the compiled code)

    for name in ("a.off", "text.ply", "a.obj"):
        fuzz(Path(name), samples()[name])
