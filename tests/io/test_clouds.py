import io
import struct
import subprocess
import sys
from types import SimpleNamespace

import lzf
import numpy as np
import pytest

from voxproof.errors import VoxproofError
from voxproof.io import as_points, holds_mesh, read_cloud, write_cloud

POINTS = np.array([[1.5, -2, 3], [4, 5.25, 6], [7, 8, -9]])
SURVEY = np.array([[500_000.001, 5_000_000.002, 10], [500_001.503, 5_000_002.004, 11]])
ROWS = "1.5 -2 3\n4 5.25 6\n7 8 -9\n"
CSV = ROWS.replace(" ", ",")
PCD = "VERSION .5\nFIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nWIDTH 3\nHEIGHT 1\nPOINTS 3\nDATA ascii\n" + ROWS
PLY = (
    "ply\nformat ascii 1.0\nelement vertex 3\nproperty float x\nproperty float y\nproperty float z\nend_header\n" + ROWS
)
ENCODINGS = ["ascii", "binary", "binary_compressed"]


def pcd(points, encoding, kind="f4", height=1):
    """Fields out of order, with padding and a multi-count field between them."""
    fields = [("rgb", "u4", (1,)), ("z", kind, (1,)), ("_", "u1", (3,)), ("x", kind, (1,)), ("h", "f4", (2,))]
    records = np.ones(len(points), [*fields, ("y", kind, (1,))])
    for axis, values in zip("xyz", np.transpose(points), strict=True):
        records[axis][:, 0] = values
    columns = [records[name] for name in records.dtype.names]
    size = kind[1]
    header = (
        f"VERSION 0.7\nFIELDS rgb z _ x h y\nSIZE 4 {size} 1 {size} 4 {size}\nTYPE U F U F F F\nCOUNT 1 1 3 1 2 1\n"
        f"WIDTH {len(points) // height}\nHEIGHT {height}\nPOINTS {len(points)}\nDATA {encoding}\n"
    ).encode()
    if encoding == "ascii":
        return header + "".join(" ".join(map(repr, row)) + "\n" for row in np.hstack(columns).tolist()).encode()
    if encoding == "binary":
        return header + records.tobytes()
    plain = b"".join(column.tobytes() for column in columns)
    packed = lzf.compress(plain, 2 * len(plain))
    return header + struct.pack("<II", len(packed), len(plain)) + packed


def npy(array):
    np.save(stream := io.BytesIO(), array)
    return stream.getvalue()


READABLE = {
    "old.pcd": PCD,
    "bare.pcd": "COLUMNS x y z\nPOINTS 3\nDATA ascii\n" + ROWS,
    **{f"{encoding}.pcd": pcd(POINTS, encoding) for encoding in ENCODINGS},
    "padded.pcd": pcd(POINTS, "binary", "f8") + bytes(4096),
    "plain.ply": PLY,
    "no faces.ply": PLY.replace("end_", "element face 0\nproperty list uchar int vertex_indices\nend_"),
    "plain.xyz": ROWS,
    "counted.xyz": "3\n" + ROWS,
    "normals.xyz": "# made by a scanner\n" + ROWS.replace("\n", "  0 0 1\n\n"),
    "cloudcompare.xyz": "//X Y Z\n" + ROWS,
    "numpy.xyz": "# x (m) y (m) z (m)\n" + ROWS,
    "tabs.xyz": ROWS.replace(" ", "\t"),
    "plain.csv": CSV,
    "titled.csv": "Scan 4\n,,\nX [m], Y [m], Z [m]\n" + CSV + ",,\n",
    "other names.csv": "east,north,up\n" + CSV,
    "reordered.csv": ',z,name,"x",y\n0,3,"a, b",1.5,-2\n1,6,,4,"5.25"\n2,-9,no #2,7,8\n',
    "pandas.csv": ",0,1,2\n0,1.5,-2,3\n1,4,5.25,6\n2,7,8,-9\n",
    "pandas without index.csv": "0,1,2\n1.5,-2.0,3.0\n4.0,5.25,6.0\n7.0,8.0,-9.0\n",
    "european.csv": "x;y;z\n" + ROWS.replace(" ", ";").replace(".", ","),
    "plain.npy": npy(POINTS),
    "normals.npy": npy(np.asfortranarray(np.hstack([POINTS, POINTS[::-1]]), ">f4")),
    "fields.npy": npy(np.rec.fromarrays(POINTS.T[::-1], names="z,y,x")),
} | {
    f"Wïndows file.{suffix}": "\ufeff" + text.replace("\n", "\r\n")
    for suffix, text in {"PCD": PCD, "PLY": PLY, "XYZ": ROWS, "CSV": "x,y,z\n" + CSV}.items()
}


@pytest.mark.parametrize("name", READABLE)
def test_every_spelling_gives_the_same_points(load, tmp_path, name):
    cloud = load(name, READABLE[name])
    np.testing.assert_array_equal(cloud.points, POINTS)
    assert (cloud.points.dtype, cloud.dropped) == (np.float32, 0)
    assert cloud.points.flags.c_contiguous and cloud.points.flags.writeable
    assert not holds_mesh(tmp_path / name)


REFUSED = [
    ("pcd", "", "no DATA line"),
    ("pcd", PCD.replace("x y z", "x y w"), "no z field"),
    ("pcd", PCD.replace("4 4 4", "4 4"), "SIZE has 2 entries for 3 FIELDS"),
    ("pcd", PCD.replace("4 4 4", "4 4 3"), "z must be one number"),
    ("pcd", PCD.replace("WIDTH 3", "WIDTH 4"), "POINTS is 3, but WIDTH times HEIGHT is 4"),
    ("pcd", PCD.replace("POINTS 3", "POINTS -3"), "POINTS must be a whole number"),
    ("pcd", PCD.replace("ascii", "zip"), "DATA must be"),
    ("pcd", PCD[:-7], "truncated: the header claims 3 points, but the file holds 2"),
    ("pcd", PCD[:-4], "line 11: a point must have"),
    ("pcd", PCD + "1 1 1\n", "line 12: more than the header's 3 points"),
    ("pcd", pcd(POINTS * np.nan, "binary"), "all 3 rows hold NaN"),
    ("pcd", pcd(POINTS, "binary")[:-1], "truncated: the header claims 3 points, but the file holds 2"),
    ("pcd", pcd(POINTS, "binary_compressed")[:-1], "truncated"),
    ("pcd", pcd(POINTS, "binary_compressed")[:-20] + b"\xff" * 20, "damaged"),
    ("xyz", "", "no points"),
    ("xyz", "1 2\n3 4\n", "line 1: expected numbers"),
    ("xyz", "1 2 oops\n" + ROWS, "line 1: expected numbers"),
    ("xyz", "# title\n\n" + ROWS[:-4], "line 5: expected numbers for x, y and z, not '7 8'"),
    ("csv", "x,y,z\n#DIV/0!,2,3\n" + CSV, "line 2: expected numbers"),
    ("csv", "id,a,b,c\n1,2,3,4\n", "cannot tell which columns"),
    ("csv", "x,y,z\n1,5,2,5,3,5\n", "the header names 3 columns, but the first point has 6"),
    ("npy", npy(POINTS)[:-1], "truncated"),
    ("npy", npy(np.array([{}], object)), "not a NumPy array of numbers"),
    ("npy", npy(np.zeros((3, 100))), "not (3, 100)"),
    ("npy", npy(np.zeros((32, 32, 32))), "not (32, 32, 32)"),
    ("npy", npy(POINTS.astype(str)), "real numbers"),
]


@pytest.mark.parametrize(("suffix", "content", "cause"), REFUSED, ids=[f"{row[0]}-{row[2]}" for row in REFUSED])
def test_a_damaged_cloud_is_refused_with_its_cause(refusal, suffix, content, cause):
    assert cause in refusal(f"bad.{suffix}", content)


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_an_organised_cloud_drops_and_counts_its_gaps(load, encoding):
    cloud = load("a.pcd", pcd([[np.nan] * 3, *POINTS, [0, np.inf, 0], [0, 0, np.nan]], encoding, height=2))
    np.testing.assert_array_equal(cloud.points, POINTS)
    assert cloud.dropped == 3


def test_empty_cells_are_gaps(load):
    cloud = load("a.csv", "x,y,z\n1,,3\n" + CSV + ",2,\n")
    np.testing.assert_array_equal(cloud.points, POINTS)
    assert cloud.dropped == 2


def test_survey_coordinates_keep_their_millimetres(load, tmp_path):
    text = "".join(f"{x} {y} {z}\n" for x, y, z in SURVEY)
    write_cloud(tmp_path / "written.pcd", SURVEY)
    clouds = [
        *(load("a.pcd", pcd(SURVEY, encoding, "f8")) for encoding in ENCODINGS),
        load("a.pcd", PCD.replace(ROWS, text).replace(" 3\n", " 2\n")),
        load("a.ply", PLY.replace(ROWS, text).replace("vertex 3", "vertex 2")),
        load("a.xyz", text),
        load("a.npy", npy(SURVEY)),
        read_cloud(tmp_path / "written.pcd"),
    ]
    for cloud in clouds:
        np.testing.assert_array_equal(cloud.points, SURVEY)


def test_a_written_cloud_is_exactly_these_bytes(tmp_path):
    write_cloud(tmp_path / "a.pcd", POINTS / 7, viewpoint=[1, 2, 3.5, 0, 1, 0, 0])
    assert [path.name for path in tmp_path.iterdir()] == ["a.pcd"]
    assert (tmp_path / "a.pcd").read_bytes() == (
        b"# .PCD v0.7 - voxproof cloud 1\nVERSION 0.7\nFIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nCOUNT 1 1 1\n"
        b"WIDTH 3\nHEIGHT 1\nVIEWPOINT 1 2 3.5 0 1 0 0\nPOINTS 3\nDATA binary\n" + (POINTS / 7).astype("<f4").tobytes()
    )


def test_a_refused_write_leaves_nothing(tmp_path):
    with pytest.raises(VoxproofError, match="seven finite numbers"):
        write_cloud(tmp_path / "a.pcd", POINTS, viewpoint=[1, 2, 3])
    with pytest.raises(VoxproofError, match=r"written as \.pcd"):
        write_cloud(tmp_path / "a.xyz", POINTS)
    assert not any(tmp_path.iterdir())


def test_as_points_takes_lists_and_objects_with_to_array():
    np.testing.assert_array_equal(as_points([[1, 2, 3], [np.nan, 0, 0]]), [[1, 2, 3]])
    np.testing.assert_array_equal(as_points(SimpleNamespace(to_array=lambda: POINTS)), POINTS)


@pytest.mark.parametrize(
    ("source", "cause"),
    [([], "no points"), ([1, 2, 3], "shape"), ([[1, 2, 3], [1]], "array of numbers"), ("a.pcd", "real numbers")],
)
def test_as_points_refuses_other_things(source, cause):
    with pytest.raises(VoxproofError, match=cause):
        as_points(source)


def test_binary_clouds_need_only_numpy_and_false_headers_allocate_nothing(tmp_path):
    write_cloud(tmp_path / "good.pcd", POINTS)
    header = "FIELDS x y z\nPOINTS 300000000\nDATA "
    (tmp_path / "bad1.pcd").write_bytes(f"{header}binary\n".encode() + bytes(12))
    (tmp_path / "bad2.pcd").write_bytes(f"{header}binary_compressed\n".encode() + struct.pack("<III", 4, 36 * 10**8, 0))
    (tmp_path / "bad3.npy").write_bytes(npy(POINTS).replace(b"(3, 3), }        ", b"(300000000, 3), }"))
    code = """
import pathlib, resource, sys
from voxproof.errors import VoxproofError
from voxproof.io import read
read("good.pcd")
print(sorted({"numba", "trimesh", "plyfile", "pooch", "scipy", "lzf"} & set(sys.modules)))
cap = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize() + (200 << 20)
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
for path in sorted(pathlib.Path().glob("bad*")):
    try:
        read(path)
    except VoxproofError as error:
        print(error)
"""
    lines = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True).splitlines()
    for line, expected in zip(lines, ["[]", "truncated", "does not hold", "truncated"], strict=True):
        assert expected in line


@pytest.mark.parametrize("gap", ["4,,6,0", ",5,6,0"])
def test_an_empty_cell_in_an_otherwise_plain_table_does_not_shift_the_columns(tmp_path, gap):
    (tmp_path / "a.csv").write_text(f"1,2,3,0\n{gap}\n7,8,9,0\n")
    cloud = read_cloud(tmp_path / "a.csv")
    assert cloud.points.tolist() == [[1, 2, 3], [7, 8, 9]] and cloud.dropped == 1
