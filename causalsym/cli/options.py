"""The arguments and options that several commands share."""

from typing import Annotated, Any

from typer import Argument, Option


def repeated(flag: str, metavar: str, help: str, *aliases: str) -> Any:
    return Option(flag, *aliases, metavar=metavar, help=f"{help} May be repeated.")


Many = list[str] | None

GraphText = Annotated[
    str, Argument(metavar="GRAPH", help='A file, text such as "X -> Y", or - for standard input.')
]
Marks = Annotated[
    Many,
    repeated(
        "--mark", "ROLE=A,B", "Replace the graph's latent, exposure, outcome or selected marks."
    ),
]
Available = Annotated[
    Many,
    repeated("--available", "TABLE", 'A table at hand, such as "P(Y | do(X))", or "experiments".'),
]
Levels = Annotated[Many, repeated("--levels", "X=0,1", "Every level of a variable, lowest first.")]
Monotone = Annotated[Many, repeated("--monotone", "X,Y", "Y never falls as X rises.")]
Adjust = Annotated[
    Many, repeated("--adjust", "A,B", 'Use the formula over these covariates; "" is none.')
]

Json = Annotated[bool, Option("--json", help="Print JSON.")]
Ascii = Annotated[bool, Option("--ascii", help="Print nothing but ASCII.")]
Latex = Annotated[bool, Option("--latex", help="Print LaTeX for maths mode.")]
Names = Annotated[
    Many, repeated("--name", "VARIABLE=LATEX", "In LaTeX, write a variable this way.", "--names")
]
Notation = Annotated[
    str, Option("--notation", metavar="auto|do|subscript", help="How to write interventions.")
]
Integrals = Annotated[bool, Option("--integrals", help="In LaTeX, write sums as integrals.")]
Width = Annotated[
    int | None,
    Option("--width", metavar="N", min=0, help="In LaTeX, break lines at N digits; 0 is never."),
]
Force = Annotated[bool, Option("--force", help="Replace the file if it exists.")]
