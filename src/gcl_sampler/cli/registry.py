from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from gcl_sampler.cli.options import Json
from gcl_sampler.support.console import print_json, print_table, printable

if TYPE_CHECKING:
    from gcl_sampler.registry.models import EncoderVersion, VersionDetails

command = typer.Typer(help="List the registered encoders, and choose which one to use.", no_args_is_help=True)

Reference = Annotated[
    str, typer.Argument(metavar="VERSION", help="A version's number, an alias, `latest`, or a models:/ URI.")
]


@command.command("list")
def list_versions(json: Json = False) -> None:
    """List each version, and why it did or did not become champion.

    If there is no registry yet, this starts one that holds the released encoder.
    """
    from gcl_sampler.registry import Registry, open_tracking_store

    with open_tracking_store() as store:
        versions = Registry(store).versions()
    if json:
        print_json({"versions": [asdict(version) for version in versions]})
        return
    rows = ([str(one.number), ", ".join(one.aliases), one.digest[:12], one.reason] for one in versions)
    print_table(["version", "alias", "digest", "reason"], rows, text_columns=4)


@command.command()
def show(reference: Reference = "champion", json: Json = False) -> None:
    """Show how a version was trained, and its error on each validation program."""
    from gcl_sampler.registry import Registry, open_tracking_store

    with open_tracking_store() as store:
        registry = Registry(store)
        version = registry.version(reference)
        details = registry.details(version.number)
    if json:
        print_json(asdict(version) | asdict(details) | {"tracking_uri": store.public_uri})
        return
    _print_origin(version, details, store.public_uri)
    if details.scores:
        print()
        _print_scores(details)


@command.command()
def promote(
    reference: Reference = "challenger",
    reason: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Why it is promoted. This is kept in its description.")
    ] = None,
    json: Json = False,
) -> None:
    """Make a version the champion, even if it failed the gate. `rollback` undoes this."""
    from gcl_sampler.registry import Registry, open_tracking_store

    with open_tracking_store(create=False) as store:
        _print_champion(Registry(store).promote(reference, reason), json)


@command.command()
def rollback(
    to: Annotated[
        int | None,
        typer.Option(
            metavar="VERSION", min=1, help="The version to go back to. Default: the previous champion."
        ),
    ] = None,
    json: Json = False,
) -> None:
    """Move the alias `champion` back to an earlier version."""
    from gcl_sampler.registry import Registry, open_tracking_store

    with open_tracking_store(create=False) as store:
        _print_champion(Registry(store).roll_back(to), json)


def _print_champion(champion: "EncoderVersion", json: bool) -> None:
    if json:
        print_json(asdict(champion))
    else:
        print(f"The champion is version {champion.number}.")


def _print_origin(version: "EncoderVersion", details: "VersionDetails", store: str) -> None:
    facts = {
        "version": " ".join([str(version.number), *(f"@{alias}" for alias in version.aliases)]),
        "reason": version.reason,
        "digest": version.digest,
        "run": details.run_id and f"{details.run_name} ({details.run_id})",
        "commit": details.commit,
        "overrides": details.overrides,
        **{context: ", ".join(names) for context, names in sorted(details.datasets.items())},
        "store": store,
    }
    for name, value in facts.items():
        if value:
            print(printable(f"{name:<11} {value}"))


def _print_scores(details: "VersionDetails") -> None:
    from gcl_sampler.registry.gate import CANDIDATE, ProgramScore, overall

    columns = [
        {program: ProgramScore(**score) for program, score in programs.items()}
        for programs in details.scores.values()
    ]
    means = [overall(column) for column in columns]
    rows = [
        [program, *(f"{column[program].prediction_error_percent:.1f}%" for column in columns)]
        for program in columns[0]
    ]
    rows += [
        ["mean", *(f"{mean.prediction_error_percent:.1f}%" for mean in means)],
        ["sampling error", *(f"{mean.sampling_error_percent:.2f}%" for mean in means)],
        ["speedup", *(f"{mean.speedup:.1f}×" for mean in means)],
    ]
    names = ["this version" if name == CANDIDATE else name for name in details.scores]
    print_table(["prediction error", *names], rows)
