"""Printing a finite model as text or LaTeX, with one table for each variable."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache
from typing import Any, Protocol

from causalsym.language.expressions import Probability
from causalsym.language.terms import Event, Level, Literal, Variable
from causalsym.render.latex import LatexStyle, to_latex
from causalsym.render.text import to_text

Entry = Variable | Probability | Literal | Fraction

_DEFAULT = LatexStyle()


class Tabulated(Protocol):
    """The part of a `FiniteModel` that printing needs."""

    @property
    def mechanisms(self) -> Mapping[str, Any]: ...

    def rows(self, name: str) -> Iterable[tuple[tuple[Level, ...], Any]]: ...


@dataclass(frozen=True)
class Table:
    """The table of the variable `name`, ready to print. `rows` can be read only once.

    The first `inputs` columns are its inputs. The others hold its level, or each level's
    probability.
    """

    name: str
    inputs: int
    header: Sequence[Entry]
    rows: Iterator[Sequence[Entry]]


def model_tables(model: Tabulated) -> Iterator[Table]:
    for name, mechanism in model.mechanisms.items():
        own: list[Entry] = [Variable(name)]
        if mechanism.is_random:
            own = [Probability((Event(Variable(name), Literal(v)),)) for v in mechanism.levels]
        header = [*map(Variable, mechanism.inputs), *own]
        yield Table(name, len(mechanism.inputs), header, _rows(model, name))


def _rows(model: Tabulated, name: str) -> Iterator[Sequence[Entry]]:
    """Yield the rows of one variable's table: the inputs, then its level or its probabilities."""
    mechanism = model.mechanisms[name]
    for inputs, cell in model.rows(name):
        if not mechanism.is_random:
            cell = [Literal(cell)]
        elif not isinstance(cell, tuple):
            cell = [Fraction(level == cell) for level in mechanism.levels]
        yield [*map(Literal, inputs), *cell]


def entry_text(entry: Entry) -> str:
    return str(entry) if isinstance(entry, Fraction) else to_text(entry)


def model_text(model: Tabulated) -> str:
    return "\n\n".join(map(_table_text, model_tables(model)))


def _table_text(table: Table) -> str:
    text = cache(entry_text)  # A wide table repeats a few levels and chances.
    rows = [[*map(text, row)] for row in [table.header, *table.rows]]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        cells = [cell.ljust(width) for cell, width in zip(row, widths, strict=True)]
        sides = filter(None, ["  ".join(cells[: table.inputs]), "  ".join(cells[table.inputs :])])
        lines.append(" | ".join(sides).rstrip())
    return "\n".join(lines)


def model_latex(model: Tabulated, style: LatexStyle = _DEFAULT) -> str:
    """LaTeX for maths mode: the model's tables, one above the other."""
    arrays = [table_latex(table, style) for table in model_tables(model)]
    return "\\begin{gathered}\n" + " \\\\[1ex]\n".join(arrays) + "\n\\end{gathered}"


def table_latex(table: Table, style: LatexStyle = _DEFAULT) -> str:
    unbroken = replace(style, width=None)
    header, *rows = [
        " & ".join([str(e) if isinstance(e, Fraction) else to_latex(e, unbroken) for e in row])
        for row in [table.header, *table.rows]
    ]
    columns = "|".join(filter(None, ["c" * table.inputs, "c" * (len(table.header) - table.inputs)]))
    body = " \\\\\n".join(rows)
    return f"\\begin{{array}}{{{columns}}}\n{header} \\\\ \\hline\n{body}\n\\end{{array}}"
