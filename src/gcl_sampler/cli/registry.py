"""`gcl-sampler registry`."""

from dataclasses import asdict
from typing import Annotated

import typer

from gcl_sampler.cli.options import Json
from gcl_sampler.support.console import print_json, print_table

command = typer.Typer(help="List the registered encoders, or roll the champion back.", no_args_is_help=True)


@command.command("list")
def list_versions(json: Json = False) -> None:
    """Show each version, and why it did or did not become champion."""
    from gcl_sampler.registry import Registry, open_store

    with open_store(create=False) as store:
        versions = Registry(store).versions()
    if json:
        print_json({"versions": [asdict(version) for version in versions]})
        return
    rows = (
        [str(each.number), "champion" * each.champion, each.digest[:12], each.reason] for each in versions
    )
    print_table(["version", "alias", "digest", "reason"], rows, text_columns=4)


@command.command()
def rollback(
    to: Annotated[
        int | None, typer.Option(metavar="VERSION", min=1, help="Default: the champion before.")
    ] = None,
    json: Json = False,
) -> None:
    """Move the alias `champion` back to an earlier version."""
    from gcl_sampler.registry import Registry, open_store

    with open_store(create=False) as store:
        champion = Registry(store).roll_back(to)
    if json:
        print_json(asdict(champion))
    else:
        print(f"The champion is version {champion.number}.")
