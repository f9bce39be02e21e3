"""The commands, and what happens when one fails."""

import os
import signal
import sys
from collections.abc import Callable, Sequence
from typing import Annotated

import typer

from causalsym.cli import checking, graphs, identify, numbers
from causalsym.cli.output import BAD_INPUT, FAULT
from causalsym.errors import CausalsymError

_OPTION_FOR = {
    "values={": "--value x=1 --value 'x*=0'",
    "with_marks(selected=[])": "--mark selected=",
    "pass exposure=": "--exposure X",
    "pass outcome=": "--outcome Y",
    "declare the levels": "--levels X=0,1",
}
"""Messages are written for Python; this is the option for what some of them advise."""

_COMMANDS: list[Callable[..., None]] = [
    identify.identify,
    graphs.holds,
    checking.verify,
    checking.equal,
    checking.examples,
    numbers.estimate,
    numbers.bounds,
    graphs.adjust,
    graphs.independences,
    graphs.draw,
]


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"causalsym {version('causalsym')}")
        raise typer.Exit


def _causalsym(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Symbolic causal identification in which every answer carries its proof.

    \b
    Examples:
      causalsym identify "X -> Z -> Y; X -> Y" "NDE(x, x*; Y)"
      causalsym holds "X -> Z -> Y" "X _||_ Y | Z"
      causalsym estimate study.dag "TE(treat=1, treat=0; score)" study.csv
      causalsym verify --example front-door

    Exit status: 0 yes, 1 no, 2 bad input, 3 unknown. Each command has its own --help.
    """


def _app(arguments: Sequence[str]) -> typer.Typer:
    app = typer.Typer(
        add_completion=False,
        callback=_causalsym,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    # Preparing a command's options takes time, so only the one that was named gets it.
    named = [command for command in _COMMANDS if command.__name__ in arguments[:1]]
    for command in named or _COMMANDS:
        app.command()(command)
    return app


def main(arguments: Sequence[str] | None = None) -> None:
    if arguments is None and hasattr(signal, "SIGPIPE"):
        # A reader such as `head` may leave early; that must not look like a "no".
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    try:
        _app(sys.argv[1:] if arguments is None else arguments)(arguments, prog_name="causalsym")
    except CausalsymError as error:
        message = str(error)
        hints = [
            f"(as an option: {option})" for key, option in _OPTION_FOR.items() if key in message
        ]
        typer.echo("\n".join([f"error: {message}", *hints]), err=True)
        sys.exit(BAD_INPUT)
    except Exception as error:
        # Python's own status for a crash is 1, which here means "no".
        if os.environ.get("CAUSALSYM_DEBUG"):
            sys.excepthook(type(error), error, error.__traceback__)
        advice = "set CAUSALSYM_DEBUG=1 to see where"
        typer.echo(f"causalsym failed: {type(error).__name__}: {error} ({advice})", err=True)
        sys.exit(FAULT)
