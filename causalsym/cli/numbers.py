"""`causalsym estimate` and `bounds`."""

import os
import re
from typing import Annotated, Any

from typer import Argument, Exit, Option

from causalsym.cli import options, reading
from causalsym.cli.output import EXIT_STATUS, Output, note
from causalsym.errors import DataError, QueryError

_TABLE = re.compile(r'(P(?:"[^"]*"|[^"=])++)(?<=[)\s])=\s*(.+)', re.DOTALL)

_QueryAndData = Annotated[
    list[str],
    Argument(
        metavar="[QUERY] DATA...",
        help='A CSV or Parquet file, or one for each table: "P(Y | do(X))=trial.csv".',
    ),
]
_Values = Annotated[
    options.Many, options.repeated("--value", "x=1", "The level of a symbol.", "--values")
]
_DropMissing = Annotated[bool, Option("--drop-missing", help="Leave out incomplete rows.")]
_Weight = Annotated[
    str | None, Option("--weight", metavar="COLUMN", help="A column of counts or probabilities.")
]


def estimate(
    graph: options.GraphText,
    arguments: _QueryAndData,
    value: _Values = None,
    weight: _Weight = None,
    decompose: Annotated[
        bool, Option("--decompose", help="The mediation table for an NDE, NIE or TE.")
    ] = False,
    learner: Annotated[
        str | None,
        Option("--learner", metavar="linear", help="Fit regressions, for continuous columns."),
    ] = None,
    seed: Annotated[int, Option("--seed", metavar="N", help="Of the bootstrap.")] = 0,
    resamples: Annotated[
        int, Option("--resamples", metavar="N", help="0 gives no interval.")
    ] = 1000,
    confidence: Annotated[
        float, Option("--confidence", metavar="P", help="Of the interval.")
    ] = 0.95,
    drop_missing: _DropMissing = False,
    available: options.Available = None,
    levels: options.Levels = None,
    monotone: options.Monotone = None,
    adjust: options.Adjust = None,
    mark: options.Marks = None,
    latex: options.Latex = False,
    json: options.Json = False,
    ascii: options.Ascii = False,
    name: options.Names = None,
    notation: options.Notation = "auto",
) -> None:
    """Estimate a query from data, with a bootstrap interval.

    \b
    Examples:
      causalsym estimate study.dag "TE(treat=1, treat=0; score)" study.csv
      causalsym estimate "X -> M -> Y; X -> Y" "NDE(X=1, X=0; Y)" table.csv --weight n --decompose
      causalsym estimate study.dag "NIE(treat=1, treat=0; score)" study.csv --learner linear
    """
    from causalsym.estimation import estimate as estimation

    read = reading.read_graph(graph, mark)
    out = Output(ascii=ascii, latex=latex, json=json).styled(read, name, notation)
    query, data = _query_and_data(arguments)
    if decompose and query is None:
        raise QueryError("--decompose needs a query, such as NDE(X=1, X=0; Y)")
    work: Any = estimation.decompose if decompose else estimation.estimate
    try:
        result = work(
            read,
            query,
            data,
            values=reading.read_values(value),
            weight=weight,
            learner=learner,
            seed=seed,
            resamples=resamples,
            confidence=confidence,
            drop_missing=drop_missing,
            available=available or None,
            adjust=reading.names(adjust) if adjust else None,
            **reading.premises(levels, monotone),
        )
    except estimation.NotIdentifiedError as refusal:
        if json:
            out.verbatim(refusal.answer.to_json(proof=False))
        (note if json or latex else out.text)(str(refusal))
        raise Exit(EXIT_STATUS[refusal.answer.status]) from None
    out.result(result)


def bounds(
    graph: options.GraphText,
    arguments: _QueryAndData,
    value: _Values = None,
    weight: _Weight = None,
    drop_missing: _DropMissing = False,
    available: options.Available = None,
    levels: options.Levels = None,
    monotone: options.Monotone = None,
    mark: options.Marks = None,
    latex: options.Latex = False,
    json: options.Json = False,
    ascii: options.Ascii = False,
    name: options.Names = None,
    notation: options.Notation = "auto",
) -> None:
    """Bound a query that has no formula, from discrete data.

    \b
    Examples:
      causalsym bounds "Z -> X -> Y; X <-> Y" "TE(X=1, X=0; Y)" trial.csv --weight count
      causalsym bounds "X -> Y; X <-> Y" "PNS(X=1, X=0; Y=1, Y=0)" \\
          "P(X, Y)=survey.csv" "P(Y | do(X))=trial.csv"
    """
    from causalsym.bounding import bounds as bounding

    read = reading.read_graph(graph, mark)
    out = Output(ascii=ascii, latex=latex, json=json).styled(read, name, notation)
    result = bounding.bounds(
        read,
        *_query_and_data(arguments),
        values=reading.read_values(value),
        weight=weight,
        drop_missing=drop_missing,
        available=available or None,
        **reading.premises(levels, monotone),
    )
    out.result(result)


def _query_and_data(arguments: list[str]) -> tuple[str | None, str | dict[str, str]]:
    first, *rest = arguments
    if not rest and not os.path.exists(first) and not _is_table(first):
        raise DataError(f"the last argument must be a data file, and there is no file {first}")
    query, files = (first, rest) if rest and not _is_table(first) else (None, arguments)
    if len(files) == 1 and not _is_table(files[0]):
        return query, files[0]
    tables: dict[str, str] = {}
    for file in files:
        table = _TABLE.fullmatch(file)
        if table is None:
            raise DataError(f'with several files, say what each holds, as in "P(X, Y)={file}"')
        if table[1].strip() in tables:
            raise DataError(f"{table[1].strip()} is given two files")
        tables[table[1].strip()] = table[2]
    return query, tables


def _is_table(argument: str) -> bool:
    """`P(X, Y)=file` has its equals sign outside all brackets, which no query has."""
    table = _TABLE.fullmatch(argument)
    return table is not None and 0 < table[1].count("(") == table[1].count(")")
