"""Units of length."""

from voxproof.settings import require_choice

METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254, "ft": 0.3048}


def in_metres(unit: str) -> float:
    require_choice("units", unit, METRES)
    return METRES[unit]
