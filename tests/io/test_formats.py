"""STEP, 3MF, LAS, E57, arrays and sweeps; and clouds with things in them that are no points."""

import io
import json
import sys
import zipfile

import numpy as np
import plyfile
import pytest
from shapes import chair_surface

from voxproof.errors import VoxproofError
from voxproof.geometry.cloud import Hints
from voxproof.io import Cloud, Mesh, holds_mesh, read, write_cloud, write_mesh
from voxproof.scan.loading import load_cloud

CHAIR = chair_surface(400).round(3)
LINES = [" ".join(map(str, point)) for point in CHAIR]
TETRAHEDRON = np.array([[0, 0, 0], [1, 0, 0], [0, 2, 0], [0, 0, 3]])
SIDES = [[0, 2, 1], [0, 1, 3], [0, 3, 2], [1, 2, 3]]


def step(unit):
    entities = [f"#{n + 1}=CARTESIAN_POINT('',({x}.,{y}.,{z}.))" for n, (x, y, z) in enumerate(TETRAHEDRON)]
    for n, side in enumerate(SIDES, 1):
        a, b, c = TETRAHEDRON[side]
        normal, along = (",".join(f"{part}." for part in vector) for vector in (np.cross(b - a, c - a), b - a))
        entities += [
            f"#{n}0=POLY_LOOP('',({','.join(f'#{corner + 1}' for corner in side)}))",
            f"#{n}1=FACE_OUTER_BOUND('',#{n}0,.T.);#{n}2=DIRECTION('',({normal}));#{n}3=DIRECTION('',({along}))",
            f"#{n}4=AXIS2_PLACEMENT_3D('',#{side[0] + 1},#{n}2,#{n}3);#{n}5=PLANE('',#{n}4)",
            f"#{n}6=FACE_SURFACE('',(#{n}1),#{n}5,.T.)",
        ]
    entities += [
        "#50=CLOSED_SHELL('',(#16,#26,#36,#46));#51=FACETED_BREP('',#50)",
        f"#52=(LENGTH_UNIT()NAMED_UNIT(*)SI_UNIT({unit},.METRE.))",
        "#53=(GEOMETRIC_REPRESENTATION_CONTEXT(3)GLOBAL_UNIT_ASSIGNED_CONTEXT((#52))REPRESENTATION_CONTEXT('',''))",
        "#54=FACETED_BREP_SHAPE_REPRESENTATION('',(#51),#53);#55=APPLICATION_CONTEXT('')",
        "#56=PRODUCT_CONTEXT('',#55,'');#57=PRODUCT('a','a','',(#56));#58=PRODUCT_DEFINITION_FORMATION('','',#57)",
        "#59=PRODUCT_DEFINITION_CONTEXT('',#55,'');#60=PRODUCT_DEFINITION('','',#58,#59)",
        "#61=PRODUCT_DEFINITION_SHAPE('','',#60);#62=SHAPE_DEFINITION_REPRESENTATION(#61,#54)",
    ]
    header = "FILE_DESCRIPTION((''),'2;1');FILE_NAME('','',(''),(''),'','','');FILE_SCHEMA(('AUTOMOTIVE_DESIGN'))"
    return ";\n".join(["ISO-10303-21", "HEADER", header, "ENDSEC", "DATA", *entities, "ENDSEC", "END-ISO-10303-21;"])


@pytest.mark.parametrize(("unit", "millimetres"), [(".MILLI.", 1), ("$", 1000)])
def test_step_comes_in_millimetres_whatever_a_user_says(load, tmp_path, unit, millimetres):
    mesh = load("a.stp", step(unit))
    assert (len(mesh.faces), mesh.units, mesh.up) == (4, "mm", None)
    assert set(map(tuple, mesh.vertices)) == set(map(tuple, TETRAHEDRON * millimetres))
    assert load_cloud(tmp_path / "a.stp", Hints(units="m")).units == "mm"


def test_a_damaged_step_file_gets_one_line_and_prints_nothing(refusal, capfd):
    assert "truncated" in refusal("a.step", step("$")[:-100])
    assert "damaged STEP" in refusal("a.step", "ISO-10303-21;\nnonsense\nEND-ISO-10303-21;")
    assert capfd.readouterr() == ("", "")


def three_mf(unit):
    vertices = "".join(f'<vertex x="{x}" y="{y}" z="{z}"/>' for x, y, z in TETRAHEDRON)
    faces = "".join(f'<triangle v1="{a}" v2="{b}" v3="{c}"/>' for a, b, c in SIDES)
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        archive.writestr(
            "3D/3dmodel.model",
            f'<model {unit} xmlns="http://schemas.microsoft.com/3dmanufacturing/core/2015/02"><resources>'
            f'<object id="1"><mesh><vertices>{vertices}</vertices><triangles>{faces}</triangles></mesh></object>'
            '</resources><build><item objectid="1"/><item objectid="1" transform="1 0 0 0 1 0 0 0 1 9 0 0"/></build>'
            "</model>",
        )
    return stream.getvalue()


@pytest.mark.parametrize(("unit", "units", "factor"), [("", "mm", 1), ("inch", "in", 1), ("micron", "mm", 0.001)])
def test_3mf_places_its_build_and_knows_its_units(load, unit, units, factor):
    mesh = load("a.3mf", three_mf(unit and f'unit="{unit}"'))
    assert (len(mesh.faces), mesh.units) == (8, units)
    np.testing.assert_allclose(mesh.vertices.max(axis=0), np.array([10, 2, 3]) * factor)


def las(points, compressed=False, wkt=None):
    import laspy

    header = laspy.LasHeader(point_format=6)
    header.scales, header.offsets = np.full(3, 0.001), points[0].round()
    survey = laspy.LasData(header)
    survey.xyz = points
    survey.withheld = np.arange(len(points)) == 0
    survey.vlrs += [laspy.vlrs.known.WktCoordinateSystemVlr(wkt)] if wkt else []
    survey.write(stream := io.BytesIO(), do_compress=compressed)
    return stream.getvalue()


@pytest.mark.parametrize("suffix", ["las", "laz"])
def test_a_survey_keeps_its_digits_and_drops_withheld_points(load, refusal, suffix):
    points = CHAIR * 5001 + [600_000, 800_000, 0]
    cloud = load(f"a.{suffix}", content := las(points, suffix == "laz"))
    np.testing.assert_allclose(cloud.points, points[1:], rtol=0, atol=1e-6)
    assert (cloud.dropped, cloud.units) == (1, None)
    assert any(word in refusal(f"a.{suffix}", content[:-200]) for word in ("truncated", "damaged"))


def test_a_false_table_of_chunks_is_refused_before_it_ends_the_process(refusal):
    content = las(CHAIR, compressed=True)
    first = int.from_bytes(content[96:100], "little")
    table, chunk_size = int.from_bytes(content[first : first + 8], "little"), content.index(b"laszip encoded") + 64
    for place in (table + 7, table + 8, chunk_size + 3):
        assert "table of chunks" in refusal("a.laz", content[:place] + b"\xfe" + content[place + 1 :])


def test_a_survey_knows_its_units_and_refuses_degrees(load, refusal):
    earth = 'GEOGCS["NAD83",UNIT["degree",0.01745]]'
    system = f'COMPD_CS["a",PROJCS["b",{earth},UNIT["US survey foot",0.3048006]],VERT_CS["c",UNIT["metre",1]]]'
    cloud = load("a.las", las(CHAIR, wkt=system))
    np.testing.assert_allclose(cloud.points, CHAIR[1:] / [1, 1, 0.3048], atol=1e-6)
    assert cloud.units == "ft"
    assert "not lengths" in refusal("a.las", las(CHAIR, wkt=earth))


def test_e57_scans_are_placed_by_their_poses(tmp_path):
    import pye57

    with pye57.E57(str(tmp_path / "a.e57"), "w") as file:
        seen = np.vstack([CHAIR[200:] * [-1, -1, 1] + [1, 2, -3], np.zeros((5, 3))])
        for points, rotation, shift in ((CHAIR[:200], [1.0, 0, 0, 0], [0.0] * 3), (seen, [0.0, 0, 0, 1], [1.0, 2, 3])):
            fields = {f"cartesian{axis}": values.copy() for axis, values in zip("XYZ", points.T, strict=True)}
            file.write_scan_raw(fields, rotation=np.array(rotation), translation=np.array(shift))
    cloud = read(tmp_path / "a.e57")
    np.testing.assert_allclose(cloud.points, CHAIR, atol=1e-6)
    assert (cloud.dropped, cloud.units) == (5, "m")


@pytest.mark.parametrize("suffix", ["3mf", "las", "e57", "npz", "gltf"])
def test_another_kind_of_file_is_refused_and_left_alone(refusal, tmp_path, suffix):
    assert "or a damaged one" in refusal(f"a.{suffix}", "not what its name says\n" * 100)
    assert (tmp_path / f"a.{suffix}").exists()


@pytest.mark.parametrize(("suffix", "module"), [("step", "cascadio"), ("las", "laspy"), ("e57", "pye57")])
def test_a_missing_library_is_named_with_its_extra(refusal, monkeypatch, suffix, module):
    monkeypatch.setitem(sys.modules, module, None)
    assert f"needs {module}: pip install 'voxproof[{suffix}]'" in refusal(f"a.{suffix}", "")


def saved(array=None, **arrays):
    stream = io.BytesIO()
    np.savez_compressed(stream, **arrays) if arrays else np.save(stream, array)
    return stream.getvalue()


def sweep(*columns, dtype="<f4"):
    return np.column_stack(columns).astype(dtype).tobytes()


INTENSITY = np.random.default_rng(0).random(400)
PLY = "ply\nformat ascii 1.0\nelement vertex 400\n" + "".join(f"property float {axis}\n" for axis in "xyz")
CLOUDS = {
    "named.npz": saved(normals=CHAIR[::-1], xyz=CHAIR),
    "only.npz": saved(chair=CHAIR, colors=CHAIR[::-1], label=np.array(3)),
    "axes.npz": saved(x=CHAIR[:, 0], y=CHAIR[:, 1], z=CHAIR[:, 2]),
    "organised.npy": saved(np.hstack([CHAIR, CHAIR]).reshape(20, 20, 6)),
    "batch of one.npy": saved(CHAIR[None]),
    "numbered.npy": saved(np.column_stack([np.arange(400), CHAIR])),
    "kitti.bin": sweep(CHAIR, INTENSITY),
    "nuscenes.pcd.bin": sweep(CHAIR, INTENSITY * 255, np.arange(400) % 32),
    "vertices.obj": "".join(f"v {line} 1 0 0\nvn 0 0 1\n" for line in LINES) + "p 1 2 3\n",
    "vertices.off": "\n".join(["OFF", "400 0 0", *LINES]),
    "token face.off": "\n".join(["OFF", "400 1 0", *LINES, "3 0 1 2"]),
    "token face.ply": "\n".join(
        [PLY + "element face 1\nproperty list uchar int vertex_indices\nend_header", *LINES, "3 0 0 0"]
    ),
}


@pytest.mark.parametrize("name", CLOUDS)
def test_every_container_gives_the_same_cloud(load, tmp_path, name):
    np.testing.assert_array_equal(load(name, CLOUDS[name]).points, CHAIR.astype(np.float32))
    assert not holds_mesh(tmp_path / name)


def test_an_archive_with_faces_is_a_mesh(load, tmp_path):
    assert load("a.npz", saved(vertices=TETRAHEDRON, faces=SIDES)).faces.tolist() == SIDES
    assert holds_mesh(tmp_path / "a.npz")


FAR = CHAIR + np.array([2, 4, 8])
REFUSED = {
    "two.npz": (saved(a=CHAIR, b=CHAIR), "cannot tell which array"),
    "objects.npz": (saved(points=np.array([{}], object)), "or a damaged one"),
    "batch.npy": (saved(CHAIR.reshape(4, 100, 3)), "a batch of 4 clouds of 100 points"),
    "photo.npy": (saved(np.ones((40, 40, 3), np.uint8)), "a colour image"),
    "three columns.bin": (sweep(FAR), "not a LiDAR sweep"),
    "six columns.bin": (sweep(FAR, INTENSITY, INTENSITY, INTENSITY), "not a LiDAR sweep"),
    "float64.bin": (sweep(FAR, INTENSITY, dtype="<f8"), "not a LiDAR sweep"),
    "indices.bin": (np.arange(400, dtype="<u4").tobytes(), "not a LiDAR sweep"),
    "cut.bin": (sweep(CHAIR, INTENSITY)[:-3], "truncated"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_an_array_that_is_not_one_cloud_is_refused(refusal, name):
    content, cause = REFUSED[name]
    assert cause in refusal(name, content)


@pytest.mark.parametrize("text", [True, False])
@pytest.mark.parametrize(("seen", "unseen"), [(3.0, -5.0), (0.9, 0.01)], ids=["logits", "fractions"])
def test_transparent_splats_are_dropped(load, text, seen, unseen):
    columns = [*CHAIR.T, np.zeros(400), np.where(np.arange(400) < 300, seen, unseen)]
    splats = plyfile.PlyElement.describe(np.rec.fromarrays(columns, names="x,y,z,f_dc_0,opacity"), "vertex")
    plyfile.PlyData([splats], text=text).write(stream := io.BytesIO())
    cloud = load("a.ply", stream.getvalue())
    np.testing.assert_array_equal(cloud.points, CHAIR[:300].astype(np.float32))
    assert cloud.dropped == 100


def pcd(lines, viewpoint="0 0 0 1 0 0 0"):
    return "\n".join(["FIELDS x y z", f"VIEWPOINT {viewpoint}", f"POINTS {len(lines)}", "DATA ascii", *lines])


def test_invalid_pixels_and_windows_nans_are_dropped(load):
    cloud = load("a.pcd", pcd(["0 0 0", "1.#QNAN 1.#QNAN 1.#QNAN", *LINES, "-0 0 0", "1 -1.#IND00 1.#INF"]))
    assert (len(cloud.points), cloud.dropped, cloud.viewpoint) == (400, 4, None)


def test_the_pose_that_pcls_camera_drivers_write_means_y_down(load):
    assert load("a.pcd", pcd(["0 -1 2"], "0 0 0 0 1 0 0")).upright().points.tolist() == [[0, 2, 1]]
    assert load("a.pcd", pcd(["0 -1 -2"], "0 0 0 0 1 0 0")).upright().points.tolist() == [[0, 1, 2]]
    assert load("a.pcd", pcd(["0 -1 2"], "0 0 0 0 0 0 0")).viewpoint is None


def test_what_is_known_survives_writing(tmp_path, cli):
    known = {"units": "in", "up": (0.6, 0.0, 0.8), "floor": -1.5}
    points = np.vstack([CHAIR, np.zeros((2, 3))]).astype(np.float32)
    write_cloud(tmp_path / "a.pcd", Cloud(points, viewpoint=(1, 2, 3, 0, 0, 0, 1), **known))
    cloud = read(tmp_path / "a.pcd")
    np.testing.assert_array_equal(cloud.points, points)
    assert (cloud.known, cloud.viewpoint) == (known, (1, 2, 3, 0, 0, 0, 1))
    for name in ("a.ply", "a.off"):
        write_mesh(tmp_path / name, Mesh(TETRAHEDRON * 1.0, np.int32(SIDES), units="cm", up="-y"))
        summary = json.loads(cli("info", tmp_path / name, "--json").out)
        assert (summary["units"], summary["up"], summary["faces"]) == ("cm", "-y", 4)
    with pytest.raises(VoxproofError, match="no points"):
        write_cloud(tmp_path / "b.pcd", Cloud(np.empty((0, 3))))
