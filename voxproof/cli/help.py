"""Help pages in the usual words, without the Python types that Typer would show."""

import re
from typing import Any

from typer import Typer
from typer.core import TyperArgument, TyperCommand

_PLACEHOLDERS = {"int": "N", "float": "X", "path": "PATH", "file": "FILE", "dir": "DIR", "str": "TEXT"}


def _argument_name(argument: TyperArgument) -> str:
    name = (argument.metavar or str(argument.name).upper()).replace("...", "").strip("[]")
    return name + "..." * (argument.nargs != 1)


def _placeholder(typed: re.Match[str]) -> str:
    kind = re.sub(r"^list\[|\]$| range$", "", typed[1])
    return kind if "|" in kind else _PLACEHOLDERS.get(kind.lower(), "VALUE")


class _Command(TyperCommand):
    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        arguments = [each for each in self.get_params(ctx) if isinstance(each, TyperArgument)]
        return [
            "[OPTIONS]",
            *(_argument_name(each) if each.required else f"[{_argument_name(each)}]" for each in arguments),
        ]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"Arguments": [], "Options": []}
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                text = re.sub(r"(\[|; )x>=", r"\1at least ", record[1])
                if isinstance(parameter, TyperArgument):
                    sections["Arguments"].append((_argument_name(parameter), text))
                else:
                    sections["Options"].append((re.sub(r"<(.+)>$", _placeholder, record[0]), text))
        for title, rows in sections.items():
            if rows:
                with formatter.section(title):
                    formatter.write_dl(rows)


def use_plain_help(app: Typer) -> None:
    """Call this once all commands are registered."""
    for command in app.registered_commands:
        command.cls = _Command
