import io
import json
import struct
import subprocess
import sys

import numpy as np
import plyfile
import pytest
import trimesh

from voxproof.errors import VoxproofError
from voxproof.io import Mesh, holds_mesh, read, read_cloud, read_mesh, write_cloud, write_mesh

VERTICES = [[0, 0, 0], [2, 0, 0], [0, 3, 0], [0, 0, -4.5]]
FACES = [[0, 1, 2], [0, 3, 1]]
BODY = "0 0 0\n2 0 0\n0 3 0\n0 0 -4.5\n3 0 1 2\n3 0 3 1\n"
OFF = "OFF\n4 2 0\n" + BODY
PLY = (
    "ply\nformat ascii 1.0\nelement vertex 4\nproperty float x\nproperty float y\nproperty float z\n"
    "element face 2\nproperty list uchar int vertex_indices\nend_header\n" + BODY
)
OBJ = "v 0 0 0\nv 2 0 0\nv 0 3 0\nv 0 0 -4.5\nf 1 2 3\nf 1 4 2\n"
TRIANGLES = np.array(VERTICES)[FACES]
REFERENCE = trimesh.Trimesh(VERTICES, FACES, process=False)
STL, BINARY_STL, GLB, BINARY_PLY = (REFERENCE.export(file_type=kind) for kind in ("stl_ascii", "stl", "glb", "ply"))


def area_vectors(mesh):
    a, b, c = mesh.vertices[mesh.faces].transpose(1, 0, 2)
    return np.cross(b - a, c - a) / 2


def area(mesh):
    return np.linalg.norm(area_vectors(mesh), axis=1).sum()


def polygon_off(corners):
    lines = [" ".join(map(repr, corner)) for corner in np.asarray(corners, float).tolist()]
    return "\n".join(["OFF", f"{len(lines)} 1 0", *lines, " ".join(map(str, [len(lines), *range(len(lines))]))])


def edited_glb(**changes):
    (length,) = struct.unpack_from("<I", GLB, 12)
    text = json.dumps(json.loads(GLB[20 : 20 + length]) | changes).encode()
    chunks = struct.pack("<I4s", len(text), b"JSON") + text + GLB[20 + length :]
    return struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks


READABLE = {
    "plain.off": OFF,
    "glued.off": "OFF4 2 0\n" + BODY,
    "one line.off": "OFF 4 2 0\n" + BODY,
    "no keyword.off": "4 2\n" + BODY,
    "comments.off": "# 1 2 3 café\n\nOFF # kind\n\n# 9 9\n4 2 0\n" + BODY.replace("\n", "# note\n \n"),
    "colours.off": "CNOFF\n4 2 0\n" + BODY.replace("\n", " 0 0 1 .5 .5 .5 1\n"),
    "tabs.off": OFF.replace(" ", "\t").rstrip(),
    "old mac.off": OFF.replace("\n", "\r"),
    "edges.off": "OFF\n4 3 1\n" + BODY + "2 0 1\n0 1\n",
    "unused nan.off": "OFF\n5 2 0\nnan nan nan\n" + BODY.replace("3 0 1 2\n3 0 3 1", "3 1 2 3\n3 1 4 2"),
    "far unused.off": "OFF\n5 2 0\n" + BODY.replace("-4.5\n", "-4.5\n1e9 1e9 1e9\n"),
    "plain.ply": PLY,
    "list first.ply": PLY.replace("face 2\n", "face 2\nproperty list uchar float uv\n").replace("\n3 ", "\n1 .5 3 "),
    "binary.ply": BINARY_PLY,
    "signed.ply": PLY.replace("element v", "Made by Blender 2.49\nelement v"),
    "signed binary.ply": BINARY_PLY.replace(b"element v", "Made by me\ncomment café\nelement v".encode()),
    "paths.obj": "# from C:\\models\\\n" + OBJ.replace("f 1 2 3", "usemtl a\\\nf 1 2 3 # b\\"),
    "count of 0.stl": BINARY_STL[:80] + bytes(4) + BINARY_STL[84:],
    "low count.stl": BINARY_STL[:80] + b"\1\0\0\0" + BINARY_STL[84:] + b"\r\n",
    "padded.stl": BINARY_STL + bytes(100),
    "noted.stl": BINARY_STL + b"made by a program that signs its files".ljust(50, b"x"),
    "plain.obj": OBJ,
    "textured.obj": "mtllib a.mtl\no é\nvn 0 0 1\nvt 0 0\n" + OBJ.replace("f 1 2 3", "g f\n f\t1/1/1 2//1 \\\n3/1"),
    "relative.obj": "v 0 0 0\nv 2 0 0\nv 0 3 0\nf -3 -2 -1\nv 0 0 -4.5 1 0 0\nf -4 -1 -3 # last",
    "text.stl": STL,
    "upper.stl": STL.upper(),
    "binary.stl": BINARY_STL,
    "solid binary.stl": b"solid" + BINARY_STL[5:],
    "plain.glb": GLB,
} | {
    f"Wïndows file.{suffix}": "\ufeff" + text.replace("\n", "\r\n")
    for suffix, text in {"OFF": OFF, "PLY": PLY, "OBJ": OBJ, "STL": STL}.items()
}


@pytest.mark.parametrize("name", READABLE)
def test_every_spelling_gives_the_same_triangles(load, tmp_path, name):
    mesh = load(name, READABLE[name])
    np.testing.assert_array_equal(mesh.vertices[mesh.faces], TRIANGLES)
    assert (mesh.vertices.dtype, mesh.faces.dtype) == (np.float64, np.int32)
    assert np.isfinite(mesh.vertices).all()
    assert holds_mesh(tmp_path / name)


REFUSED = [
    ("off", "", "the header must give"),
    ("off", "<html>", "line 1: '<html>' is not a number"),
    ("off", "4" + OFF, "not 4OFF"),
    ("off", "OFF BINARY\n", "binary OFF"),
    ("off", OFF[:-8], "truncated: the header claims 6"),
    ("off", OFF[:-3], "line 8: fewer corners"),
    ("off", OFF.replace("4 2 0", "4000000000000 2 0"), "truncated"),
    ("off", OFF.replace("4 2 0", "4 1 0"), "line 8: more than the header's"),
    ("off", OFF.replace("4 2 0", "5 1 0"), "line 7: not a vertex"),
    ("off", OFF.replace("-4.5", "-4,5"), "line 6: '-4,5' is not a number"),
    ("off", OFF.replace(" -4.5", ""), "line 6: a vertex needs"),
    ("off", OFF.replace("-4.5", "nan"), "vertex 3, which holds NaN"),
    ("off", OFF.replace("-4.5", "1e200"), "over the limit"),
    ("off", OFF.replace("3 0 3 1", "3 0 4 1"), "uses vertex 4, but there are 4"),
    ("off", OFF.replace("3 0 3 1", "3 0 -1 1"), "uses vertex -1"),
    ("off", OFF.replace("3 0 3 1", "3 0 1.5 1"), "uses vertex 1.5"),
    ("off", OFF.replace("3 0 3 1", "-3 0 3 1"), "line 8: the number of corners"),
    ("off", "OFF\n0 0 0\n", "no points"),
    ("off", polygon_off(np.zeros((10_001, 3))), "10,001 corners in one face is over the limit"),
    ("ply", OFF, "not a PLY file"),
    ("ply", PLY[:60].rpartition("\n")[0], "no end_header"),
    ("ply", PLY[:-8], "truncated"),
    ("ply", PLY + "3 0 1 2\n", "more lines than the header"),
    ("ply", PLY.replace("float z", "float w"), "no z in the vertex element"),
    ("ply", PLY.replace("vertex_indices", "corners"), "no vertex_indices"),
    ("ply", PLY.replace("-4.5", "-4.5 1"), "line 13: too many values"),
    ("ply", BINARY_PLY[:-1], "truncated"),
    ("ply", BINARY_PLY.replace(b"vertex 4", b"vertex 400000000"), "truncated: the header claims"),
    ("ply", BINARY_PLY.replace(b"vertex 4", b"vertex 4000000000"), "over the limit"),
    ("obj", OBJ[:-3], "line 6: a vertex needs x, y and z, and a face three"),
    ("obj", OBJ + "f 0 1 2", "uses vertex 0, but there are 4, numbered from 1"),
    ("obj", "# nothing", "no points"),
    ("stl", STL[: STL.index("endfacet") + 9], "no endsolid"),
    ("stl", STL.replace("vertex", "vertec", 1), "each facet must have three"),
    ("stl", BINARY_STL[:-1], "truncated: the header claims 2 faces, but the file holds 1"),
    ("glb", GLB[:-9], "truncated"),
    ("glb", edited_glb(bufferViews=[]), "or a damaged one"),
    ("glb", edited_glb(accessors=[{"count": 10**9}] * 2), "over the limit"),
    ("glb", edited_glb(extensionsRequired=["KHR_draco_mesh_compression"]), "without compression"),
    ("dwg", OFF, "those end in .off"),
]


@pytest.mark.parametrize(("suffix", "content", "cause"), REFUSED, ids=[f"{row[0]}-{row[2]}" for row in REFUSED])
def test_a_damaged_mesh_is_refused_with_its_cause(refusal, suffix, content, cause):
    assert cause in refusal(f"bad.{suffix}", content)


def test_an_stl_that_claims_too_many_faces_is_read_only_if_none_is_missing(load, refusal):
    ball = trimesh.creation.icosphere(1).export(file_type="stl")
    assert len(load("a.stl", ball[:80] + b"\xff" * 4 + ball[84:]).faces) == 80
    assert "claims 80 faces, but the file holds 79" in refusal("a.stl", ball[:-50])


@pytest.mark.parametrize("text", [True, False])
@pytest.mark.parametrize(
    "strips", [[[0, 1, 2, 3, 4, -1, 3, 5, 4]], [[0, 1, 2, 3, 4], [3, 5, 4]], [[0, 1, 2, 3, 4, 4, 3, 3, 4, 5]]]
)
def test_ply_strips_cover_their_band_with_one_winding(load, tmp_path, text, strips):
    vertices = np.array([(x, y, 0) for y in range(3) for x in range(2)], [(axis, "f4") for axis in "xyz"])
    lists = np.array([(strip,) for strip in strips], [("vertex_indices", object)])
    elements = [plyfile.PlyElement.describe(vertices, "vertex"), plyfile.PlyElement.describe(lists, "tristrips")]
    plyfile.PlyData(elements, text=text).write(stream := io.BytesIO())
    assert area_vectors(load("a.ply", stream.getvalue())).tolist() == [[0, 0, 0.5]] * 4
    assert holds_mesh(tmp_path / "a.ply")


def test_python_and_compiled_parsing_give_the_same_bits(load, monkeypatch):
    values = np.random.default_rng(0).normal(size=(300, 3)) * 10.0 ** np.arange(-30, 30, 0.2)[:, None]
    styles = "{:.17g} {:+.6E} {:.25f}", "{:.3f} {!r} {:.9g}"
    lines = [style.format(*row) for row in values.tolist() for style in styles]
    files = {name: content for name, content in READABLE.items() if name.lower().endswith(("off", "obj", "stl"))}
    files["numbers.off"] = "\n".join([f"{len(lines)} 3", *lines, *["3 0 1 2"] * 3])
    for name, content in files.items():
        results = set()
        for compiled in (False, True):
            for module in ("text", "keywords"):
                monkeypatch.setattr(f"voxproof.io.{module}.worth_compiling", lambda _, answer=compiled: answer)
            mesh = load(name, content)
            results.add((mesh.vertices.tobytes(), mesh.faces.tobytes()))
        assert len(results) == 1, name


def test_quads_are_split_as_ear_clipping_splits_them(load):
    from voxproof.io.ear_clipping import triangulate

    for corners in np.random.default_rng(0).normal(size=(200, 4, 3)):
        mesh = load("a.off", polygon_off(corners))
        assert mesh.faces.tolist() == triangulate(mesh.vertices, np.array([4]), np.arange(4, dtype="i4"), 2).tolist()


def test_small_files_are_read_without_heavy_libraries(tmp_path):
    files = {"a.off": polygon_off([(0, 0, 0), (1 / 3, 0, 0), (1, 1, 0), (0, 1, 0)]), "a.ply": PLY, "a.obj": OBJ}
    for name, content in (files | {"a.stl": STL, "a.glb": GLB, "a.xyz": "1 2 3\n"}).items():
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    code = """
import os, sys
from voxproof.cli import app
for name in os.listdir():
    app(["info", name], standalone_mode=False)
print(sorted({"numba", "trimesh", "scipy", "h5py"} & set(sys.modules)))
"""
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert printed.count("faces") == 6 and printed.endswith("[]\n")


def test_numbers_are_parsed_as_python_parses_them(load):
    random = np.random.default_rng(0)
    values = random.normal(size=600) * 10.0 ** random.integers(-12, 12, 600)
    words = [style.format(value) for value in values for style in ("{:.17g}", "{:+.6E}", "{:.30f}")]
    words += ["1.", ".5", "-.5e+1", "007", "1e-400", "0e999"]
    lines = "\n".join(map(" ".join, np.reshape(words, (-1, 3))))
    mesh = load("a.off", f"{len(words) // 3} 3\n{lines}" + "\n3 0 1 2" * 3)
    np.testing.assert_allclose(mesh.vertices.ravel(), list(map(float, words)), rtol=1e-15, atol=0)


OUTLINES = {
    "dart": ([(0, 0), (2, 1), (4, 0), (2, 3)], 4),
    "ell": ([(0, 0), (2, 0), (2, 1), (1, 1), (1, 2), (0, 2)], 3),
    "comb": ([(0, 0), (5, 0), (5, 3), (4, 3), (4, 1), (3, 1), (3, 3), (2, 3), (2, 1), (1, 1), (1, 3), (0, 3)], 11),
    "collinear and repeated": ([(0, 0), (1, 0), (2, 0), (2, 0), (2, 2), (1, 1), (0, 2), (0, 1)], 3),
    "keyhole": ([(0, 0), (3, 0), (3, 3), (0, 3), (0, 0), (1, 1), (1, 2), (2, 2), (2, 1), (1, 1)], 8),
}


@pytest.mark.parametrize("name", OUTLINES)
def test_a_concave_polygon_keeps_its_area_in_any_pose_and_winding(load, name):
    outline, expected = OUTLINES[name]
    random = np.random.default_rng(0)
    flat = np.pad(outline, ((0, 0), (0, 1)))
    for start in range(len(outline)):
        for direction in (1, -1):
            for pose in (np.eye(3), np.linalg.qr(random.normal(size=(3, 3)))[0]):
                mesh = load("a.off", polygon_off(np.roll(flat, start, axis=0)[::direction] @ pose))
                assert len(mesh.faces) == len(outline) - 2
                assert area(mesh) == pytest.approx(expected)


def test_random_stars_have_the_shoelace_area_and_keep_their_winding(load):
    random = np.random.default_rng(1)
    for corners in range(5, 80):
        angles = (np.arange(corners) + random.random(corners)) * 2 * np.pi / corners
        x, y = random.uniform(0.1, 1, corners) * [np.cos(angles), np.sin(angles)]
        mesh = load("a.off", polygon_off(np.column_stack([x, y, 0 * x])))
        assert area(mesh) == pytest.approx((x @ np.roll(y, -1) - y @ np.roll(x, -1)) / 2)
        assert (area_vectors(mesh)[:, 2] >= 0).all()


@pytest.mark.parametrize(("text", "order"), [(True, "="), (False, "<"), (False, ">")])
def test_ply_with_mixed_polygons(load, text, order):
    corners = [(0, 0, 0), (2, 1, 0), (4, 0, 0), (2, 3, 0), (0, 0, 2)]
    vertices = np.array([(z, 7, x, y) for x, y, z in corners], [("z", "f8"), ("red", "u1"), ("x", "f4"), ("y", "i2")])
    faces = np.array([([0, 2, 4],), ([0, 1, 2, 3],), ([0, 4, 2],)], [("vertex_index", object)])
    elements = [plyfile.PlyElement.describe(vertices, "vertex"), plyfile.PlyElement.describe(faces, "face")]
    plyfile.PlyData(elements, text=text, byte_order=order).write(stream := io.BytesIO())
    mesh = load("a.ply", stream.getvalue())
    np.testing.assert_array_equal(mesh.vertices, corners)
    assert (len(mesh.faces), area(mesh)) == (4, 12)


def test_glb_parts_are_placed_by_the_scene(load):
    scene = trimesh.Scene()
    for shift in (0, 10):
        scene.add_geometry(trimesh.creation.box(), transform=trimesh.transformations.translation_matrix([shift, 0, 0]))
    mesh = load("a.glb", scene.export(file_type="glb"))
    assert (area(mesh), mesh.vertices[:, 0].min(), mesh.vertices[:, 0].max()) == (12, -0.5, 10.5)


@pytest.mark.parametrize("suffix", ["ply", "off"])
@pytest.mark.parametrize("offset", [0, 5_000_000.123])
def test_written_meshes_keep_their_detail_beside_a_far_unused_vertex(tmp_path, suffix, offset):
    mesh = Mesh(np.vstack([np.array(VERTICES) / 7 + offset, [1e12, 0, 0]]), np.array(FACES, np.int32))
    write_mesh(path := tmp_path / f"new/a.{suffix}", mesh)
    for copy in (read_mesh(path), trimesh.load_mesh(path, process=False)):
        np.testing.assert_allclose(copy.vertices[copy.faces], mesh.vertices[mesh.faces], rtol=0, atol=1e-7)


def test_the_wrong_kind_and_a_missing_file_are_named(tmp_path):
    (tmp_path / "a.off").write_text(OFF)
    write_cloud(tmp_path / "a.pcd", VERTICES)
    with pytest.raises(VoxproofError, match=r"a\.off: holds a mesh"):
        read_cloud(tmp_path / "a.off")
    with pytest.raises(VoxproofError, match=r"a\.pcd: holds a point cloud"):
        read_mesh(tmp_path / "a.pcd")
    with pytest.raises(VoxproofError, match=r"b\.off: No such file"):
        read(tmp_path / "b.off")
    with pytest.raises(VoxproofError, match=r"a\.stl: a mesh is written as"):
        write_mesh(tmp_path / "a.stl", read_mesh(tmp_path / "a.off"))
