"""Helpers for declaring a command and its options, and the options that several commands share."""

from argparse import ArgumentTypeError, Namespace
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from causalsym.cli.output import Output

Run = Callable[[Namespace, "Output"], int]
"""A command's function. It returns the exit status, and its docstring is its help."""
Option = tuple[list[str], dict[str, Any]]
"""What argparse's `add_argument` takes."""


class Command(NamedTuple):
    """A subcommand: the function that runs it, and the arguments that it takes."""

    run: Run
    options: tuple[Option, ...]


def command(*options: Option) -> Callable[[Run], Command]:
    """Return a decorator that turns a function into a `Command` with these options."""
    return lambda run: Command(run, options)


def option(names: str, metavar: str, help: str, **more: Any) -> Option:
    """Declare an argument that takes a value. `names` has its spellings, as in "-o --output"."""
    return names.split(), {"metavar": metavar, "help": help, **more}


def repeated(names: str, metavar: str, help: str) -> Option:
    """Declare an option that may be given several times, and collects its values in a list."""
    return option(names, metavar, f"{help} May be repeated.", action="append", default=[])


def switch(name: str, help: str) -> Option:
    """Declare an option that takes no value, and is True if given."""
    return [name], {"help": help, "action": "store_true"}


def at_least(least: int) -> Callable[[str], int]:
    """Return an argparse `type` that reads an integer and refuses one below `least`."""

    def integer(text: str) -> int:
        if int(text) < least:
            raise ArgumentTypeError(f"must be at least {least}, not {text}")
        return int(text)

    return integer


GRAPH = option("graph", "GRAPH", 'A file, text such as "X -> Y", or - for standard input.')
MARK = repeated(
    "--mark", "ROLE=A,B", "Replace the graph's latent, exposure, outcome or selected marks."
)
AVAILABLE = repeated(
    "--available", "TABLE", 'A table at hand, such as "P(Y | do(X))", or "experiments".'
)
MISSING = repeated("--missing", "X=RX", "X has gaps, and the node RX is 1 where it is recorded.")
PREMISES = (
    repeated("--levels", "X=0,1", "Every level of a variable, lowest first."),
    repeated("--monotone", "X,Y", "Y never falls as X rises."),
)
ASSUME = repeated(
    "--assume", "STATEMENT", 'An independence or an equation. The graph may then be "none".'
)
ADJUST = repeated("--adjust", "A,B", 'Use the formula over these covariates; "" is none.')
LINEAR = switch("--linear", "Assume a linear model, and work with covariances.")
FORCE = switch("--force", "Replace the file if it exists.")

PLAIN = switch("--json", "Print JSON."), switch("--ascii", "Print nothing but ASCII.")
NAME = repeated("--name --names", "VARIABLE=LATEX", "In LaTeX, write a variable this way.")
FORMATS = *PLAIN, switch("--latex", "Print LaTeX for maths mode."), NAME
NOTATION = option("--notation", "auto|do|subscript", "How to write interventions.")
STYLES = (
    *FORMATS,
    NOTATION,
    switch("--integrals", "In LaTeX, write sums as integrals."),
    option("--width", "N", "In LaTeX, break lines at N digits; 0 is never.", type=at_least(0)),
)
