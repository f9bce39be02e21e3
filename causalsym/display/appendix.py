"""An answer as a LaTeX document: the graph, the question, the assumptions and the proof."""

import re
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from causalsym.display import bounds, selection
from causalsym.display.highlights import of_outcome
from causalsym.drawing.picture import count_edges
from causalsym.drawing.words import with_maths
from causalsym.errors import CausalsymError
from causalsym.explanation.linear import LinearOutcome
from causalsym.explanation.sentences import (
    assumptions,
    explanation,
    remarks,
    stated_assumptions_used,
    stated_sentence,
)
from causalsym.files import FileName, as_path, write
from causalsym.identification.outcome import Outcome
from causalsym.language.diagram import Diagram
from causalsym.language.effects import KINDS, expand, outcome_of
from causalsym.language.expressions import Effect, free_symbols
from causalsym.language.node import Node
from causalsym.language.premises import observation
from causalsym.linear.printing import model_rows
from causalsym.render.latex import LatexStyle, latex_lines, latex_name, latex_text, to_latex
from causalsym.render.latex_lines import width_of
from causalsym.render.models import Table, table_latex
from causalsym.render.proofs import proof_rows

LINE_WIDTH = 100
"""The width of a line in digits, on the page that `_PREAMBLE` sets up."""
PICTURE_ROOM = 460, 400
MOST_EDGES_TO_READ_OFF = 15
MAX_LISTED_EDGES = 5_000
MAX_ROWS = 2_000
"""The most rows printed for one formula or derivation, or for the tables of one model."""
ROWS_IN_A_COLUMN = 32
LONGEST_WORD = 40
_LETTER = re.compile(r"[A-Za-z][0-9]*[*']*")
"""A one-letter name. Only these are set as maths in a sentence; longer ones may be words."""

_PREAMBLE = r"""\documentclass{article}
\usepackage[a4paper, margin=23mm]{geometry}
\usepackage{amsmath, amssymb, tikz}
% Maths in a box, shrunk if it would pass the margin.
\newcommand{\fit}[1]{{\sbox0{$\displaystyle #1$}%
  \ifdim\wd0>0.97\linewidth \resizebox{0.97\linewidth}{!}{\usebox0}\else \usebox0\fi}}
\allowdisplaybreaks
\raggedright
\raggedbottom
\setlength{\parskip}{1ex}
\renewcommand{\arraystretch}{1.15}
"""
_DO_CALCULUS = (
    r" Rules 1 to 3 are those of do-calculus; in $G_{\overline{X}\underline{Z}}$ the arrows into "
    "$X$ and out of $Z$ are cut."
)


def report(
    outcome: Outcome,
    path: FileName | None,
    overwrite: bool,
    options: Mapping[str, Any],
    more: Callable[["Writer"], Iterable[str]] = lambda writer: (),
) -> str:
    """Return the appendix as a whole document for pdflatex, and write it to `path` if given.

    `options` are those of `LatexStyle`. `more` yields further paragraphs for the end.
    """
    if path is not None and as_path(path).suffix.lower() != ".tex":
        raise CausalsymError(f"a report is LaTeX, so the name {path} must end in .tex")
    style = LatexStyle.of({"width": LINE_WIDTH, **options})
    outcome.question.graph.require(style.names)
    writer = Writer(outcome, style)
    parts = [*writer.question(), *writer.diagram(), *writer.premises(), *writer.verdict()]
    parts += bounds.section(writer)
    title = r"\section*{Appendix: causal identification}"
    text = "\n\n".join(
        [_PREAMBLE + r"\begin{document}", title, *parts, *more(writer), "\\end{document}\n"]
    )
    if path is not None:
        write(path, text.encode(), overwrite)
    return text


class Writer:
    """Writes the LaTeX appendix for one answer. The method for each section yields paragraphs."""

    def __init__(self, outcome: Outcome, style: LatexStyle) -> None:
        self.outcome, self.style = outcome, style
        self.graph, self.query = outcome.question.graph, outcome.question.query
        self.symbols = {s.name: s for s in (*free_symbols(self.query), *outcome.arbitrary)}

    def question(self) -> Iterator[str]:
        """Yield the section that states the query, the available data and the answer's status."""
        yield r"\subsection*{The question}"
        subject = "this quantity"
        if isinstance(self.query, Effect):
            cause, effect = self.name(self.query.treatment), self.name(outcome_of(self.query))
            subject = f"the {KINDS[self.query.kind]}, for treatment {cause} and outcome {effect},"
        available = self.outcome.question.available
        if available is None:
            data = "observation and any experiment"
        elif available == observation(self.graph):
            data = "the joint distribution of the observed variables"
        else:
            data = "the distributions below"
        yield f"Can {subject} be computed from {data}?\n{self.formula(self.query)}"
        if (definition := expand(self.query, self.graph)) is not self.query:
            yield (
                "By definition, with a subscript for what is set by intervention, it is\n"
                + self.formula(definition)
            )
        if data.endswith("below"):
            rows = [row for table in available or () for row in self.rows(table)]
            yield (
                f"These distributions are available:\n{self.display(rows)}"
                if rows
                else "There are none."
            )
            yield from ["A star marks a variable with gaps."] * bool(self.outcome.question.missing)
        yield rf"\textbf{{It is {self.outcome.status}.}}"
        if symbols := [name for name in self.graph.nodes if name in self.style.names]:
            pairs = (f"{self.name(name)} is {self.text(name)}" for name in symbols)
            yield f"In formulas, {'; '.join(pairs)}."

    def diagram(self) -> Iterator[str]:
        """Yield the section on the graph: a picture if legible, and a list of edges if many."""
        if not self.outcome.question.has_graph:
            return
        yield r"\subsection*{The graph}"
        picture = selection.legible_picture(self.graph, of_outcome(self.outcome))
        if picture:
            names = {v: latex for v, latex in self.style.names.items() if v in picture.graph.rank}
            tikz = picture.tikz(names, *PICTURE_ROOM)
            yield f"\\begin{{center}}\n{tikz}\\end{{center}}"
        edges = count_edges(self.graph)
        if picture and picture.graph is self.graph and edges <= MOST_EDGES_TO_READ_OFF:
            return
        yield f"{selection.describe(self.graph)}."
        if edges <= MAX_LISTED_EDGES:
            yield "{\\small\\parskip=0pt\n" + "\\par\n".join(self.edge_lines(self.graph)) + "\\par}"

    def edge_lines(self, graph: Diagram) -> Iterator[str]:
        """Yield the edges as lines of LaTeX, each with one node's children or `<->` neighbours."""
        for node in graph.rank:
            later = [other for other in graph.spouses[node] if graph.rank[other] > graph.rank[node]]
            name = self.name(node) + " (latent)" * (node in graph.hidden)
            for arrow, others in (r"\to", graph.children[node]), (r"\leftrightarrow", later):
                if others:
                    yield rf"\hangindent=2em {name} ${arrow}$ {', '.join(map(self.name, others))}"

    def premises(self) -> Iterator[str]:
        """Yield the section that lists the assumptions."""
        yield r"\subsection*{Assumptions}"
        shown = {
            stated_sentence(node, self.graph): node
            for node in stated_assumptions_used(self.outcome)
        }
        lines = (
            f"Assumed:\n{self.formula(shown[line])}" if line in shown else self.text(line)
            for line in assumptions(self.outcome)
        )
        items = "".join(f"\\item {line}\n" for line in lines)
        yield f"\\begin{{itemize}}\n{items}\\end{{itemize}}"

    def verdict(self) -> Iterator[str]:
        """Yield the estimand and its derivation, or the obstacle and two models, or the reason."""
        outcome = self.outcome
        if outcome.estimand is not None:
            yield r"\subsection*{The estimand}"
            yield f"Under these assumptions the query equals\n{self.formula(outcome.estimand)}"
            yield from map(self.text, remarks(outcome))
            if isinstance(outcome, LinearOutcome):
                yield from self.linear_derivation(outcome)
                return
            lines = selection.derivation_lines(outcome)
            rows = proof_rows(self.query, lines, self.style, self.graph)
            yield r"\subsection*{Derivation}"
            key = _DO_CALCULUS * any("rule " in row for row in rows)
            yield f"Each step names its rule and what licenses it.{key}\n{self.display(rows)}"
        elif isinstance(outcome, LinearOutcome) and outcome.moving:
            yield from self.linear_models(outcome)
        elif outcome.obstacle:
            yield r"\subsection*{The obstacle}"
            yield self.text(" ".join(explanation(outcome)))
            yield from self.finite_models()
        else:
            yield rf"\subsection*{{Why it is {outcome.status}}}"
            yield self.text(f"Reason: {outcome.reason}.")

    def linear_derivation(self, outcome: LinearOutcome) -> Iterator[str]:
        """Yield the derivation of a linear answer: a sentence and an equation for each step."""
        yield r"\subsection*{Derivation}"
        for _, sentence, equation in outcome.passages:
            self.symbols |= {symbol.name: symbol for symbol in free_symbols(equation)}
            yield f"{self.text(sentence)}\n{self.formula(equation)}"

    def linear_models(self, outcome: LinearOutcome) -> Iterator[str]:
        """Yield the section with the two linear models that prove a "no"."""
        pair = outcome.finding.pair
        assert pair is not None
        yield r"\subsection*{Two models that prove it}"
        yield self.text(f"{outcome.explanation} {outcome.comparison}")
        for title, model in ("First", pair.first), ("Second", pair.second):
            rows = list(model_rows(model, self.graph, self.style))
            yield f"\\subsubsection*{{{title} model}}\n{self.display(rows)}"

    def finite_models(self) -> Iterator[str]:
        """Yield the section with the tables of the two finite models that prove a "no"."""
        yield r"\subsection*{Two models that prove it}"
        if (pair := self.outcome.pair) is None:
            yield "None were found within the search budget."
            return
        yield self.text(selection.comparison(pair))
        yield self.text(selection.key_to_tables(pair), pair.first.exogenous | pair.second.exogenous)
        for title, tables in selection.grouped_tables(pair).items():
            yield rf"\subsubsection*{{{title}}}"
            columns = list(islice(self.page_sized_arrays(tables), MAX_ROWS + 1))
            if sum(rows for rows, _ in columns) > MAX_ROWS:
                yield _too_long_note("These tables have")
            else:
                boxes = "\\hspace{2em}\n".join(rf"\fit{{{array}}}" for _, array in columns)
                yield f"{{\\lineskip=2ex\n{boxes}\\par}}"

    def page_sized_arrays(self, tables: Iterable[Table]) -> Iterator[tuple[int, str]]:
        """Split tables into LaTeX arrays that fit a page. Yield each as (number of rows, LaTeX)."""
        for table in tables:
            while rows := list(islice(table.rows, ROWS_IN_A_COLUMN)):
                array = table_latex(replace(table, rows=iter(rows)), self.style)
                yield len(rows), array.replace(r"\begin{array}", r"\begin{array}[t]", 1)

    def name(self, variable: str) -> str:
        """Return a variable's name as inline maths, shrunk to the line if it is very long."""
        latex = latex_name(variable, self.style)
        return rf"\fit{{{latex}}}" if len(variable) > LONGEST_WORD else f"${latex}$"

    def text(self, sentence: str, noise: Container[str] = ()) -> str:
        """Return a sentence as LaTeX, with its one-letter names as maths.

        `noise` names exogenous variables, which the graph lacks. The user's `names=` are not
        applied, since a level or a word may look like a name.
        """
        maths = {}
        for word in _LETTER.findall(sentence):
            if word in self.graph.rank or word in noise:
                maths[word] = latex_name(word)
            elif word in self.symbols:
                maths[word] = to_latex(self.symbols[word], graph=self.graph)
        return with_maths(selection.with_arrows(sentence), maths, self.plain)

    def plain(self, words: str) -> str:
        """Escape words for LaTeX's text mode, and let a line break inside any very long word."""
        pieces = re.sub(rf"\S{{{LONGEST_WORD}}}", "\\g<0>\0", words)
        escaped = (latex_text(piece, unicode=self.style.unicode) for piece in pieces.split("\0"))
        return r"\allowbreak{}".join(escaped)

    def rows(self, node: Node) -> list[str]:
        """Return a formula as rows for an `align*` block."""
        return [f"& {line}" for line in latex_lines(node, self.style, self.graph)]

    def formula(self, node: Node) -> str:
        """Return a formula as displayed maths."""
        return self.display(self.rows(node))

    def display(self, rows: Sequence[str]) -> str:
        """Return the rows as an `align*` block, or a note if there are over `MAX_ROWS`."""
        if len(rows) > MAX_ROWS:
            return _too_long_note("This has")
        body = " \\\\\n".join(map(_shrink_if_wide, rows))
        # `\\*` forbids a page break between a step and its reason.
        body = body.replace("\\\\\n&\\qquad", "\\\\*\n&\\qquad")
        return f"\\begin{{align*}}\n{body}\n\\end{{align*}}"


def _shrink_if_wide(row: str) -> str:
    r"""Wrap a row that comes near the margin in `\fit`, so that TeX shrinks it if need be."""
    is_wide = width_of(row) > 0.75 * LINE_WIDTH and "&" not in row[1:].replace(r"\&", "")
    return rf"& \fit{{{{}}{row[1:].strip()}}}" if is_wide else row


def _too_long_note(subject: str) -> str:
    """Return the sentence that replaces too many rows. It opens with `subject`, like "This has"."""
    return (
        rf"\emph{{{subject} over {MAX_ROWS:,} rows, too many to print. "
        r"The answer saved as JSON has them all.}"
    )
