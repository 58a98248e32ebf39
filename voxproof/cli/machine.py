"""Commands that set a machine up and try it out."""

from pathlib import Path
from typing import Annotated

from click.exceptions import Exit

from voxproof.cli.commands import Option
from voxproof.cli.common import Json, app, print_json


@app.command()
def setup() -> None:
    """Install Caffe, unless you have one, and its launcher."""
    from voxproof.engines.caffe.install import install_caffe, write_launcher

    caffe = install_caffe()
    print(f"Caffe: {caffe.binary}\nLauncher: {write_launcher(caffe)}")


@app.command()
def doctor() -> None:
    """Check Caffe, engines and GPU, and say what to mend."""
    from voxproof.engines.doctor import examine

    findings, engines = examine()
    for finding in findings:
        print(
            f"{finding.subject:15}{finding.found}" + (f"\n{'':15}to mend: {finding.remedy}" if finding.remedy else "")
        )
    raise Exit(0 if engines else 1)


@app.command()
def cache(
    clear: Annotated[bool, Option("--clear", help="Delete its entries. They are made again when needed.")] = False,
    as_json: Json = False,
) -> None:
    """Show the cache's folder and size, or clear it."""
    from voxproof import cache

    if clear:
        cache.clear()
    usage = cache.usage()
    if as_json:
        print_json({"folder": str(usage.folder), "entries": usage.entries, "bytes": usage.size, "limit": usage.limit})
    else:
        print(f"{usage.folder}: {usage.entries:,} entries, {usage.size / 1e6:,.1f} MB of {usage.limit / 1e9:g} GB")


@app.command()
def demo(
    data: Annotated[Path | None, Option(metavar="DIR", help="Your meshes. Default: synthetic furniture.")] = None,
    engine: Annotated[str | None, Option(metavar="caffe|torch", help="Default: torch on a GPU, else Caffe.")] = None,
    iterations: Annotated[int, Option(min=1)] = 80,
) -> None:
    """Go from meshes to a robustness table and a plot."""
    from voxproof.demo.run import run_demo
    from voxproof.report.tables import robustness_table

    result = run_demo(data, engine, iterations)
    about = "synthetic furniture, not ModelNet" if data is None else data
    print(f"\n{result.evaluation.model} after {iterations} iterations in {result.evaluation.engine}, on {about}\n")
    print(robustness_table(result.evaluation).to_text())
    print(f"\nPlot: {result.plot}\nRun:  {result.run}")
