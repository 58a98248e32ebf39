"""Tables as other programs save them give the points of a clean one, or a message."""

import numpy as np
import pytest

POINTS = np.random.default_rng(0).normal(size=(12, 3)).round(3)


def rows(style, points=POINTS):
    return "".join(
        style.format(x=x, y=y, z=z, n=n, id=7 * n % 13 * 10) + "\n" for n, (x, y, z) in enumerate(points.tolist(), 1)
    )


PLAIN, CSV = rows("{x} {y} {z}"), rows("{x},{y},{z}")
READABLE = {
    "normals.txt": rows("{x},{y},{z},0,0,1"),
    "leica.pts": "5\n" + rows("{x} {y} {z} -9 1 2 3", POINTS[:5]) + "7\n" + rows("{x} {y} {z} -9 1 2 3", POINTS[5:]),
    "cloudcompare.asc": "//X Y Z Scalar field\n12\n" + rows("{x} {y} {z} 0.5"),
    "numbered.csv": rows("{n},{x},{y},{z}"),
    "numbered with trailing commas.csv": rows("{n},{x},{y},{z},"),
    "named with trailing commas.csv": rows("P{n},{x},{y},{z},"),
    "shuffled with trailing commas.csv": rows("{id},{x},{y},{z},,"),
    "numbered by numpy.txt": rows("{n:.18e} {x} {y} {z} 0.5"),
    "shuffled numbers.csv": rows("{id},{x},{y},{z}"),
    "named.csv": rows("P{n},{x},{y},{z},tree"),
    "named and numbered.txt": rows("{n}\tcorner {n}\t{x}\t{y}\t{z}"),
    "quoted names.txt": rows('"point {n}" {x} {y} {z}'),
    "commented.xyz": "# id px py pz\n" + rows("5 {x} {y} {z}"),
    "commented with commas.xyz": "# columns: time, pos_x, pos_y, pos_z\n" + rows("0.5 {x} {y} {z}"),
    "normals first.xyz": "% nx ny nz x y z\n" + rows("0 0 1 {x} {y} {z}"),
    "sentence.xyz": "# the columns are x y z\n" + rows("{x} {y} {z} 0.5"),
    "numbers in the title.xyz": "Scan 4 of 12 in room 7\n" + PLAIN,
    "paraview.csv": '"Normals:0","Normals:1","Normals:2","Points:0","Points:1","Points:2"\n'
    + rows("0,0,1,{x},{y},{z}"),
    "surveyed.csv": "Point,Northing,Easting,Elevation\n" + rows("{n},{y},{x},{z}"),
    "r.txt": '"x" "y" "z"\n' + rows('"{n}" {x} {y} {z}'),
    "r.csv": '"","V1","V2","V3"\n' + rows('"{n}",{x},{y},{z}'),
    "quoted decimal commas.csv": "x,y,z\n" + rows('"{x}";"{y}";"{z}"').replace(".", ",").replace(";", ","),
    "joined.csv": "x,y,z\n" + rows("{x},{y},{z}", POINTS[:5]) + "x,y,z\n" + rows("{x},{y},{z}", POINTS[5:]),
    "with a total.csv": "name,x,y,z\n" + rows("a,{x},{y},{z}") + "Total,9,9,9\n",
    "degrees as well.csv": "lon,lat,x,y,z\n" + rows("10.1,50.2,{x},{y},{z}"),
}


@pytest.mark.parametrize("name", READABLE)
def test_every_layout_gives_the_same_points(load, name):
    cloud = load(name, READABLE[name])
    np.testing.assert_array_equal(cloud.points, POINTS.astype(np.float32))
    assert (cloud.dropped, cloud.units) == (0, None)


@pytest.mark.parametrize(
    ("heading", "units"),
    [
        ("t,x,y,z\ns,mm,mm,mm", "mm"),
        ("t,x,y,z\n[s],[in],[in],[in]", "in"),
        ("t (s),X (metres),Y (metres),Z (metres)", "m"),
        ("t,x_cm,y_cm,z_cm", "cm"),
        ("t,x,y,z\nfloat,float,float,float", None),
    ],
)
def test_stated_units_are_known(load, heading, units):
    cloud = load("a.csv", f"{heading}\n" + rows("0.5,{x},{y},{z}"))
    np.testing.assert_array_equal(cloud.points, POINTS.astype(np.float32))
    assert cloud.units == units


@pytest.mark.parametrize("gap", ["NA", "N/A", "#N/A", "null", "None", "-1.#IND00", "-nan(ind)", '""'])
@pytest.mark.parametrize("heading", ["", "x,y,z\n"])
def test_a_missing_value_drops_its_point_even_on_the_first_line(load, heading, gap):
    cloud = load("a.csv", f"{heading}{gap},1,2\n{CSV}3,4,{gap}\n")
    np.testing.assert_array_equal(cloud.points, POINTS.astype(np.float32))
    assert cloud.dropped == 2


def test_a_gap_in_the_first_row_does_not_turn_row_numbers_into_x(load):
    cloud = load("a.csv", "0,0.5,0.5,\n" + rows("{n},{x},{y},{z}"))
    np.testing.assert_array_equal(cloud.points, POINTS.astype(np.float32))
    assert cloud.dropped == 1


def test_whole_coordinates_are_not_taken_for_row_numbers(load):
    lattice = np.array([(x, y, x * y % 5) for y in range(1, 4) for x in range(12)])
    np.testing.assert_array_equal(load("a.xyz", rows("{x} {y} {z} 0.5", lattice)).points, lattice)


IN_DEGREES = rows("{x:.9f},{y:.9f},{z}", POINTS * (1e-5, 1e-5, 1) + (-122.3, 47.6, 30))
REFUSED = [
    ("csv", "Latitude,Longitude,Height\n" + CSV, "not lengths"),
    ("csv", "id,gps_lon,gps_lat,alt\n" + rows("{n},{x},{y},{z}"), "not lengths"),
    ("csv", "x [deg],y [deg],z [m]\n" + CSV, "not lengths"),
    ("csv", "x,y,z\n" + IN_DEGREES, "seem to be in degrees"),
    ("txt", IN_DEGREES, "seem to be in degrees"),
    ("csv", "x (m),y (m),z (mm)\n" + CSV, "the same units"),
    ("csv", rows("3,{x},{y},{z}"), "column 1 holds only whole numbers"),
    ("csv", rows("{n},{x},{y},"), "column 4 does not hold plain numbers"),
    ("csv", rows('{id},{x},{y},"1,056.5"'), "column 4 does not hold plain numbers"),
    ("csv", "0,0.5,0.5,about 1\n" + rows("{n},{x},{y},{z}"), "line 1: expected numbers"),
    ("txt", rows("({x}),{y},{z},0,0,1"), "line 1: expected numbers"),
    ("pts", "13\n" + PLAIN, "claims 13 points, but the file holds 12"),
    ("asc", "ncols 3\nnrows 12\n" + PLAIN, "raster"),
    ("txt", "Read me first.\n", "no points"),
]


@pytest.mark.parametrize(("suffix", "content", "cause"), REFUSED, ids=[f"{row[0]}-{row[2]}" for row in REFUSED])
def test_a_doubtful_table_is_refused_with_its_cause(refusal, suffix, content, cause):
    assert cause in refusal(f"bad.{suffix}", content)
