"""Units of length."""

from voxproof.settings import require_choice

METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254, "ft": 0.3048}


def require_units(units: str | None) -> None:
    """None stands for units that are not known."""
    if units is not None:
        require_choice("units", units, METRES)
