"""Sphinx's settings, for `make docs`.

The pages are plain Markdown, so that they also read well on a code host. What only the site has is added here.
"""

import inspect
import re
import subprocess
import sys
import textwrap
from pathlib import Path

from sphinx.application import Sphinx

import voxproof

project, release = "voxproof", voxproof.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
# The source folder is the repository's root, so that pages can link to the model cards and to code.
root_doc = "docs/README"
include_patterns = ["docs/**.md", "CHANGELOG.md", "voxproof/models/*/card.md"]
exclude_patterns = [".*", "data", "runs", "site"]
myst_heading_anchors = 4
smartquotes = False
highlight_language = "none"

default_role = "literal"
autodoc_mock_imports = ["torch"]
autodoc_member_order = "bysource"
autodoc_typehints = "description"
autodoc_typehints_description_target = "documented"
autodoc_preserve_defaults = True
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"voxproof {release}"
html_copy_source = html_show_copyright = False


def _navigation(contents: str) -> str:
    """A section of the sidebar for each list of links on the contents page."""
    trees = []
    for section in contents.split("\n## ")[1:]:
        if links := re.findall(r"^- \[(.+?)\]\((.+?)\.md\)", section, re.MULTILINE):
            entries = "".join(f"{title} <{page}>\n" for title, page in links)
            trees.append(f"```{{toctree}}\n:hidden:\n:caption: {section.splitlines()[0]}\n\n{entries}```")
    return "\n\n".join(trees)


def _help(*command: str) -> str:
    return subprocess.check_output([sys.executable, "-m", "voxproof", *command, "--help"], encoding="utf-8")


def _commands() -> str:
    overview = _help()
    names = re.findall(r"^  ([a-z][\w-]*)  ", overview, re.MULTILINE)
    if not names:
        raise ValueError(f"no commands were found in:\n{overview}")
    return "\n\n".join([f"```\n{overview}```", *(f"## {name}\n\n```\n{_help(name)}```" for name in sorted(names))])


def _api() -> str:
    functions = [name for name in voxproof.__all__ if inspect.isfunction(getattr(voxproof, name))]
    classes = [name for name in voxproof.__all__ if name not in functions]
    sections = {
        "Functions": [f".. autofunction:: voxproof.{name}" for name in functions],
        "Classes": [f".. autoclass:: voxproof.{name}\n   :members:" for name in classes],
    }
    return "\n\n".join(f"## {title}\n\n```{{eval-rst}}\n{'\n'.join(lines)}\n```" for title, lines in sections.items())


def _complete(app: Sphinx, page: str, source: list[str]) -> None:
    folder = Path(app.srcdir, page).parent
    # A code host can show a folder, but the site cannot.
    source[0] = re.sub(
        r"\[([^\]]+)\]\(([\w./-]+)\)", lambda link: link[1] if (folder / link[2]).is_dir() else link[0], source[0]
    )
    if page == root_doc:
        source[0] += "\n" + _navigation(source[0])
    elif generate := {"docs/commands": _commands, "docs/api": _api}.get(page):
        source[0] += "\n" + generate()


def _as_rst(app: Sphinx, what: str, name: str, public: object, options: object, lines: list[str]) -> None:
    """Docstrings write code as Markdown does: in fences, and with plurals such as `Corruption`s."""
    text = re.sub(
        r"^( *)```\w*\n(.*?)^ *```",
        lambda fence: f"{fence[1]}.. code-block:: python\n\n{textwrap.indent(fence[2], '    ')}",
        "\n".join(lines),
        flags=re.DOTALL | re.MULTILINE,
    )
    lines[:] = re.sub(r"(`[^`]+`)(\w?)", lambda code: rf"{code[1]}\ {code[2]}" if code[2] else code[0], text).split(
        "\n"
    )


def setup(app: Sphinx) -> None:
    app.connect("autodoc-process-docstring", _as_rst, priority=400)  # Before Napoleon.
    app.connect("source-read", _complete)
