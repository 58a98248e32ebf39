"""Which columns of a table are x, y and z: by their headings, or by what they hold."""

import re
from collections import defaultdict

import numpy as np

from voxproof.errors import VoxproofError
from voxproof.geometry.cloud import Points

SAMPLED_ROWS = 1000
DEGREES = "longitude and latitude are angles, not lengths; project the points to metres first, as to UTM"

_UNIT_SPELLINGS = {
    "m": "m|met(?:er|re)s?",
    "cm": "cm|centimet(?:er|re)s?",
    "mm": "mm|millimet(?:er|re)s?",
    "in": "in|inch(?:es)?",
    "ft": "ft|f(?:oo|ee)t",
}
BRACKETED_UNIT = re.compile(r" ?[(\[]([^\d()\[\],;]{1,16})[)\]]")
_TRAILING_UNIT = re.compile(rf"(?:[_ /]+| in )({'|'.join(_UNIT_SPELLINGS.values())})$")
_POSITION = (
    r"p|pts?|pos|positions?|points?|coords?|coordinates?|loc|location|vertex|world|global|cartesian|cent(?:er|re)"
)
_AXIS_NAMES = (
    r"([xyz])",
    rf"(?:.*[\W_])?(?:{_POSITION})[\W_]*([xyz012])\W?",
    rf"([xyz])[\W_]*(?:{_POSITION}|axis|values?)",
    r"(?:fields?|data|scan|value)[\W_]+([xyz])",
)
"""In order of trust. None fits the columns of a normal or a velocity, such as nx or normal_x."""
_SURVEY_NAMES = {"x": "x|e|east(?:ing)?", "y": "y|n|north(?:ing)?", "z": "z|h|u|up|height|elev(?:ation)?|alt(?:itude)?"}
_LONGITUDE, _LATITUDE = (rf"(?:.*[\W_])?(?:{name})(?:[\W_].*)?" for name in ("lon|long|lng|longitude", "lat|latitude"))


def named_columns(headings: list[str]) -> list[int] | None:
    """The columns that `headings` call x, y and z in any usual way, such as "px", "X [mm]" or "Points:0"."""
    names = [_TRAILING_UNIT.sub("", BRACKETED_UNIT.sub("", heading.lower()).strip()) for heading in headings]
    for pattern in _AXIS_NAMES:
        # The three must be named alike, apart from the axis.
        families: dict[str, dict[int, int]] = defaultdict(dict)
        for column, name in enumerate(names):
            if match := re.fullmatch(pattern, name):
                family = name[: match.start(1)] + "*" + name[match.end(1) :]
                families[family].setdefault("xyz012".index(match[1]) % 3, column)
        if whole := [axes for axes in families.values() if len(axes) == 3]:
            return [whole[0][axis] for axis in range(3)]
    surveyed = [_first_match(pattern, names) for pattern in _SURVEY_NAMES.values()]
    return surveyed if min(surveyed) >= 0 else None


def names_degrees(headings: list[str]) -> bool:
    names = [heading.lower() for heading in headings]
    return min(_first_match(_LONGITUDE, names), _first_match(_LATITUDE, names)) >= 0


def stated_units(cells: list[str]) -> str | None:
    """The units of three headings such as "x (mm)" or "x_mm", or of three cells of a row of units."""
    units = []
    for cell in map(str.lower, cells):
        match = BRACKETED_UNIT.search(cell) or _TRAILING_UNIT.search(cell)
        word = match[1].strip() if match else cell
        if word in ("deg", "degree", "degrees", "°"):
            raise VoxproofError(DEGREES)
        units.append(next((unit for unit, spelling in _UNIT_SPELLINGS.items() if re.fullmatch(spelling, word)), None))
    if len(set(units) - {None}) > 1:
        raise VoxproofError(f"x, y and z must be in the same units, not {', '.join(map(str, units))}")
    return units[0] if len(set(units)) == 1 else None


def counts_rows(table: np.ndarray) -> bool:
    """Whether the first column numbers the rows: 1, 2, 3, or distinct whole numbers before fractions."""
    table = table[np.isfinite(table).all(axis=1)]
    numbers = table[:, 0]
    if len(table) < 3 or (numbers % 1).any() or len(set(numbers.tolist())) < len(numbers):
        return False
    steps = np.diff(numbers)
    if len(table) < 10:
        return bool((steps == 1).all() and numbers[0] in (0, 1))
    return bool(np.mean(steps == 1) > 0.5 or (table[:, 1:] % 1).any(axis=0).all())


def refuse_degrees(points: Points) -> None:
    """Refuse what can only be longitude, latitude and height: a needle that stands far from the origin."""
    first = np.abs(points[0, :2])
    if len(points) < 3 or first.max() > 360 or first.min() > 90:
        return
    x, y, z = (float(axis.max()) - float(axis.min()) for axis in points.T)
    if min(x, y) > 0 and max(x, y) < min(z / 1000, first.max() / 100):
        raise VoxproofError(f"x and y seem to be in degrees: {DEGREES}")


def _first_match(pattern: str, names: list[str]) -> int:
    return next((column for column, name in enumerate(names) if re.fullmatch(pattern, name)), -1)
