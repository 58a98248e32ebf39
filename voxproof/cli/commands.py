"""Click commands, declared by their functions' annotations.

Typer does the same, but it loads Pydantic on every call, which adds a third to the time of a short command.
"""

import inspect
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from types import NoneType
from typing import Annotated, Any, Union, get_args, get_origin

import click

_PLACEHOLDERS = {int: "N", float: "X", Path: "PATH", str: "TEXT"}


@dataclass
class Argument:
    """In `Annotated[type, Argument(...)]`, a positional argument. A parameter with no such mark is one too."""

    metavar: str | None = None
    help: str = ""


@dataclass
class Option:
    """In `Annotated[type, Option(...)]`, an option. A `list` may be repeated, and a `bool` takes no value."""

    name: str | None = None
    _: KW_ONLY
    metavar: str | None = None
    help: str = ""
    min: int | None = None


class _Command(click.Command):
    def format_arguments(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        rows = [
            (each.human_readable_name.strip("[]"), f"{each.help or ''}{'  [required]' * each.required}".strip())
            for each in self.params
            if isinstance(each, click.Argument)
        ]
        if rows:
            with formatter.section("Arguments"):
                formatter.write_dl(rows)


class _Integers(click.IntRange):
    name = "integer"


class _Option(click.Option):
    def get_help_extra(self, ctx: click.Context) -> click.types.OptionHelpExtra:
        extra = super().get_help_extra(ctx)
        if "range" in extra:
            extra["range"] = extra["range"].replace("x>=", "at least ")
        return extra


def _parameter(given: inspect.Parameter) -> click.Parameter:
    kind, mark = get_args(given.annotation) if get_origin(given.annotation) is Annotated else (given.annotation, None)
    if get_origin(kind) is Union:
        (kind,) = set(get_args(kind)) - {NoneType}
    many, required = get_origin(kind) is list, given.default is given.empty
    kind = get_args(kind)[0] if many else kind
    fields: dict[str, Any] = {"type": kind, "required": required, "help": mark and mark.help}
    if not required and given.default is not None:
        fields["default"] = given.default
    if many:
        fields["callback"] = lambda _context, _parameter, values: list(values) or None
    if not isinstance(mark, Option):
        name = (mark and mark.metavar) or given.name.upper() + "..." * many
        metavar = name if required else f"[{name}]"
        return click.Argument([given.name], metavar=metavar, nargs=-1 if many else 1, **fields)
    names = [given.name, mark.name or "--" + given.name.replace("_", "-")]
    if kind is bool:
        return _Option(names, is_flag=True, **fields)
    if mark.min is not None:
        fields["type"] = _Integers(min=mark.min)
    return _Option(names, metavar=mark.metavar or _PLACEHOLDERS[kind], multiple=many, show_default=True, **fields)


class Application(click.Group):
    """Lists its commands under the headings of `sections`, each with the first line of its help."""

    def __init__(self, *args: Any, sections: dict[str, list[str]], **fields: Any) -> None:
        super().__init__(*args, **fields)
        self.sections = sections

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for names in self.sections.values() for name in names]

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.commands))
        for heading, names in self.sections.items():
            with formatter.section(heading):
                formatter.write_dl([(x.ljust(width), (self.commands[x].help or "").split("\n")[0]) for x in names])

    def command[Function: Callable[..., None]](  # type: ignore[override]
        self, name: str | None = None, *, help: str | None = None, hidden: bool = False
    ) -> Callable[[Function], Function]:
        """A decorator that adds a function as a command. Its name and docstring are the defaults."""

        def declare(function: Function) -> Function:
            parameters = list(map(_parameter, inspect.signature(function).parameters.values()))
            title, words = name or function.__name__.replace("_", "-"), help or function.__doc__
            self.add_command(_Command(title, callback=function, params=parameters, help=words, hidden=hidden))
            return function

        return declare
