"""Users' text in a CSV file."""


def as_text(cell: str) -> str:
    """A leading apostrophe tells a spreadsheet that what follows is no formula."""
    return "'" * cell.lstrip().startswith(("=", "+", "-", "@")) + cell
