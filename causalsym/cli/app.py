"""The entry point: it picks a command, parses its arguments and turns errors into exit statuses."""

import gc
import os
import re
import signal
import sys
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Sequence
from textwrap import dedent
from typing import NoReturn

from causalsym.cli import checking, graphs, identify, numbers
from causalsym.cli.options import Command
from causalsym.cli.output import BAD_INPUT, FAULT, INTERRUPTED, YES, Output
from causalsym.errors import CausalsymError, ParseError, suggestion
from causalsym.progress import shows_progress

_COMMANDS = {
    command.run.__name__: command
    for command in (
        identify.identify,
        graphs.holds,
        checking.verify,
        checking.equal,
        checking.examples,
        numbers.estimate,
        numbers.bounds,
        graphs.adjust,
        graphs.instruments,
        graphs.independences,
        graphs.draw,
    )
}

_HELP = """\
usage: causalsym COMMAND ...
       causalsym --version

Symbolic causal identification in which every answer carries its proof.

Commands:
{commands}

Examples:
  causalsym identify "X -> Z -> Y; X -> Y" "NDE(x, x*; Y)"
  causalsym holds "X -> Z -> Y" "X _||_ Y | Z"
  causalsym estimate study.dag "TE(treat=1, treat=0; score)" study.csv
  causalsym verify --example front-door

Exit status: 0 yes, 1 no, 2 bad input, 3 unknown. Each command has its own --help."""

_OPTION_FOR = {
    "values={": "--value x=1 --value 'x*=0'",
    "with_marks(selected=[])": "--mark selected=",
    "pass exposure=": "--exposure X",
    "pass outcome=": "--outcome Y",
    "declare the levels": "--levels X=0,1",
}
"""Maps a phrase of Python advice in an error message to the option that does the same."""


class _Parser(ArgumentParser):
    """An argument parser that raises `ParseError` where argparse would print and exit."""

    def error(self, message: str) -> NoReturn:
        raise ParseError(f"{message} (see {self.prog} --help)")


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    """Run the command in `arguments`, by default the process's own, and exit with its status."""
    if arguments is None and hasattr(signal, "SIGPIPE"):
        # A reader such as `head` may leave early; that must not look like a "no".
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    if arguments is None:
        # Formulas are many small objects with no cycles; collecting often took a third of the time.
        gc.set_threshold(100_000)
    out = Output()
    try:
        status = _run(sys.argv[1:] if arguments is None else arguments, out)
    except (CausalsymError, OSError) as error:
        hints = [f"(as an option: {how})" for key, how in _OPTION_FOR.items() if key in str(error)]
        out.note("\n".join([f"error: {error}", *hints]))
        status = BAD_INPUT
    except KeyboardInterrupt:
        status = INTERRUPTED
    except Exception as error:
        # Python's own status for a crash is 1, which here means "no".
        if os.environ.get("CAUSALSYM_DEBUG"):
            sys.excepthook(type(error), error, error.__traceback__)
        advice = "set CAUSALSYM_DEBUG=1 to see where"
        out.note(f"causalsym failed: {type(error).__name__}: {error} ({advice})")
        status = FAULT
    sys.exit(status)


@shows_progress
def _run(arguments: Sequence[str], out: Output) -> int:
    """Run the command that `arguments` name, or print the help or version. Return the status."""
    name = arguments[0] if arguments else None
    if name == "--version":
        from importlib.metadata import version

        out.verbatim(f"causalsym {version('causalsym')}")
        return YES
    if name is None or name in ("-h", "--help"):
        rows = [
            f"  {word:15}{_summary_and_examples(command)[0]}" for word, command in _COMMANDS.items()
        ]
        (out.verbatim if name else out.note)(_HELP.format(commands="\n".join(rows)))
        return YES if name else BAD_INPUT
    if name not in _COMMANDS:
        advice = suggestion(name, _COMMANDS) or " (see causalsym --help)"
        raise ParseError(f'there is no command "{name}"{advice}')
    given = _parse_arguments(name, arguments[1:])
    out.configure(given)
    return _COMMANDS[name].run(given, out)


def _summary_and_examples(command: Command) -> tuple[str, str]:
    """Return the two parts of a command's help, from its function's docstring."""
    summary, _, examples = (command.run.__doc__ or "").partition("\n\n")
    return summary, dedent(examples)


def _parse_arguments(name: str, arguments: Sequence[str]) -> Namespace:
    """Parse the arguments of the command `name`, refusing unknown options and extra words."""
    command = _COMMANDS[name]
    flags = [flag for names, _ in command.options for flag in names if flag.startswith("--")]
    places = [
        f"[{how['metavar']}]" if how.get("nargs") == "?" else how["metavar"]
        for names, how in command.options
        if not names[0].startswith("-")
    ]
    parser = _Parser(
        f"causalsym {name}",
        f"%(prog)s {' '.join(places)} [options]",
        *_summary_and_examples(command),
        formatter_class=RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    for names, how in command.options:
        parser.add_argument(*names, **how)
    # With a space in it, a query that starts with a minus is not taken for an option.
    spaced = [word + " " if re.match(r"-(?!-).*[(\[]", word) else word for word in arguments]
    given, rest = parser.parse_known_intermixed_args(spaced)
    if unknown := [word.partition("=")[0] for word in rest if re.match(r"--?\w", word)]:
        parser.error(f"there is no option {unknown[0]}{suggestion(unknown[0], flags)}")
    if rest:
        parser.error(f'"{rest[0]}" is one argument too many; put graphs and queries in quotes')
    return given
