"""The `gcl-sampler` program: its commands, and how failures reach the user."""

import importlib
import io
import os
import sys
from typing import Annotated

import typer

from gcl_sampler import __version__
from gcl_sampler.cli.allocator import keep_freed_memory
from gcl_sampler.support.console import notice
from gcl_sampler.support.errors import GclError, InputError
from gcl_sampler.support.threads import limit_library_threads

# Each is a module here whose `command` is a function, or a Typer of subcommands.
COMMANDS: tuple[str, ...] = (
    "demo",
    "trace",
    "inspect",
    "sample",
    "simulate",
    "estimate",
    "run",
    "study",
    "evaluate",
    "report",
    "compare",
    "proxy",
    "import_log",
    "embed",
    "deploy",
    "registry",
)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"gcl-sampler {__version__}")
        raise typer.Exit


def _overview(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Simulate a few kernel launches of a GPU program, and estimate the whole.

    Start with `demo`. For your own traces, `run` does `sample`, `simulate`, `estimate` and `report` at once.
    """


def build_app() -> typer.Typer:
    app = typer.Typer(
        callback=_overview,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for module in COMMANDS:
        command = importlib.import_module(f"gcl_sampler.cli.{module}").command
        name = module.replace("_", "-")
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            # Without this, the list of commands cuts each summary to one line.
            app.command(name, short_help=(command.__doc__ or "").partition("\n")[0])(command)
    return app


def _drop_output() -> None:
    """Keep Python from complaining, at exit, of output that it cannot write."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _run() -> None:
    try:
        build_app()(prog_name="gcl-sampler")
    finally:
        try:
            sys.stdout.flush()
        except OSError:
            _drop_output()
            raise


def main() -> None:
    limit_library_threads()
    keep_freed_memory()
    if isinstance(sys.stdout, io.TextIOWrapper):
        # The locale may be unable to encode × and ±, or the letters of a kernel's name.
        sys.stdout.reconfigure(errors="replace")
    try:
        _run()
    except GclError as error:
        notice(f"error: {error}")
        sys.exit(error.exit_status)
    except BrokenPipeError:
        # Whatever read our output has stopped, as `head` does.
        _drop_output()
    except OSError as error:
        notice(f"error: {InputError(f'{error.strerror or error}.', error.filename)}")
        sys.exit(InputError.exit_status)
    except MemoryError:
        notice("error: out of memory.\nTry a smaller --jobs.")
        sys.exit(GclError.exit_status)
