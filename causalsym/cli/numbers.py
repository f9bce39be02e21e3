"""The commands that compute numbers from data files: `estimate` and `bounds`."""

import re
from argparse import Namespace
from functools import partial
from typing import Any

from causalsym.cli import options, reading
from causalsym.cli.options import command, option, repeated, switch
from causalsym.cli.output import EXIT_STATUS, YES, Output, wrapped
from causalsym.errors import DataError, QueryError

_TABLE = re.compile(r'(P(?:"[^"]*"|[^"])+?\))\s*=\s*(.+)', re.DOTALL)

_SHARED = (
    options.GRAPH,
    option(
        "arguments",
        "[QUERY] DATA",
        'A data file, or one for each table: "P(Y | do(X))=trial.csv".',
        nargs="+",
    ),
    repeated("--value --values", "x=1", "The level of a symbol."),
    option("--weight", "COLUMN", "A column of counts, survey weights or probabilities."),
    option("--weight-type", "counts|survey|probabilities", "What the weights are, if unclear."),
    switch("--drop-missing", "Leave out incomplete rows."),
    options.AVAILABLE,
    options.MISSING,
    *options.PREMISES,
    options.MARK,
)


@command(
    *_SHARED,
    options.ASSUME,
    options.ADJUST,
    options.LINEAR,
    switch("--decompose", "The mediation table for an NDE, NIE or TE; for a CDE, four-way."),
    option("--scale", "difference|ratio|odds", "Of the mediation table."),
    repeated("--learner", "flexible|linear|FORMULA", 'Fit regressions. A formula is "y ~ a + w".'),
    repeated("--columns", "L=age,sex", "The columns that a node stands for."),
    option("--cluster", "COLUMN", "Rows with one value of it are sampled together."),
    option("--folds", "N", "For --learner flexible; by default 5.", type=int, default=5),
    option("--seed", "N", "Of the resamples and folds.", type=int, default=0),
    option("--resamples", "N", "By default 1000; 0 gives no interval.", type=int, default=1000),
    option("--confidence", "P", "Of the interval; by default 0.95.", type=float, default=0.95),
    option("--report", "FILE.tex", "Write a LaTeX appendix with the estimates."),
    option("--plot", "FILE.svg", "Write a forest plot, as SVG or as TikZ (.tex)."),
    switch("--methods", "Print a methods paragraph too."),
    options.FORCE,
    *options.FORMATS,
    options.NOTATION,
)
def estimate(given: Namespace, out: Output) -> int:
    """Estimate a query from data, with a standard error and an interval.

    Examples:
      causalsym estimate study.dag "TE(treat=1, treat=0; score)" study.csv
      causalsym estimate "X -> M -> Y; X -> Y" "NDE(X=1, X=0; Y)" table.csv --weight n --decompose
      causalsym estimate study.dag "NIE(treat=1, treat=0; score)" study.csv --learner linear
      causalsym estimate "L -> a -> y; L -> y" "TE(a=1, a=0; y)" study.csv \\
          --columns L=age,sex --learner flexible --report appendix.tex
    """
    from causalsym.api.data import estimate as estimation
    from causalsym.estimation.estimate import NotIdentifiedError

    graph = reading.graph_or_none(given)
    query, data = _query_and_data(given.arguments)
    if given.decompose and query is None:
        raise QueryError("--decompose needs a query, such as NDE(X=1, X=0; Y)")
    if given.scale and not given.decompose:
        raise QueryError("--scale needs --decompose; for one ratio, ask E[Y_<X=1>] / E[Y_<X=0>]")
    work: Any = estimation.estimate
    if given.decompose:
        work = partial(estimation.decompose, scale=given.scale or "difference")
    columns = reading.assignments("--columns", given.columns, "L=age,sex", ";")
    try:
        result = work(
            graph,
            query,
            data,
            learner=given.learner[0] if len(given.learner) == 1 else given.learner or None,
            columns={node: reading.names([text]) for node, text in columns.items()},
            cluster=given.cluster,
            folds=given.folds,
            seed=given.seed,
            resamples=given.resamples,
            confidence=given.confidence,
            adjust=reading.names(given.adjust) if given.adjust else None,
            assume=given.assume,
            linear=given.linear,
            **_shared_keywords(given),
        )
    except NotIdentifiedError as refusal:
        if out.json:
            out.verbatim(refusal.answer.to_json(proof=False))
        elif out.latex:
            out.verbatim(refusal.answer.latex(**out.style))
        (out.note if out.json or out.latex else out.text)(str(refusal))
        return EXIT_STATUS[refusal.answer.status]
    out.result(result)
    if given.methods and not out.json:
        (out.note if out.latex else out.text)(f"methods:\n{wrapped(result.methods)}")
    if given.report is not None:
        result.report(given.report, overwrite=given.force, **out.style)
        out.note(f"wrote {given.report}")
    if given.plot is not None:
        result.plot(given.plot, overwrite=given.force)
        out.note(f"wrote {given.plot}")
    return YES


@command(
    *_SHARED,
    option("--confidence", "P", "Print a confidence interval, such as 0.95.", type=float),
    option("--resamples", "N", "For the interval; by default 200.", type=int, default=200),
    option("--seed", "N", "Of the resamples.", type=int, default=0),
    *options.FORMATS,
    options.NOTATION,
)
def bounds(given: Namespace, out: Output) -> int:
    """Bound a query that has no formula, from discrete data.

    Examples:
      causalsym bounds "Z -> X -> Y; X <-> Y" "TE(X=1, X=0; Y)" trial.csv --weight count
      causalsym bounds "X -> Y; X <-> Y" "PNS(X=1, X=0; Y=1, Y=0)" \\
          "P(X, Y)=survey.csv" "P(Y | do(X))=trial.csv"
    """
    from causalsym.api.data import bounds as bounding

    graph = reading.read_graph(given)
    interval = {name: getattr(given, name) for name in ("confidence", "resamples", "seed")}
    query, data = _query_and_data(given.arguments)
    found = bounding.bounds(graph, query, data, **_shared_keywords(given), **interval)
    out.result(found)
    for line in found.interval_lines() if out.latex else ():
        out.note(line)
    return YES


def _shared_keywords(given: Namespace) -> dict[str, Any]:
    """Return the keyword arguments that `cs.estimate` and `cs.bounds` both take."""
    return {
        "values": reading.read_values(given.value),
        "weight": given.weight,
        "weight_type": given.weight_type,
        "drop_missing": given.drop_missing,
        "available": given.available or None,
        "missing": reading.missing(given),
        **reading.premises(given),
    }


def _query_and_data(arguments: list[str]) -> tuple[str | None, str | dict[str, str]]:
    """Split the arguments `[QUERY] DATA...` into the query, or None, and the data.

    The data are one file's path, or a mapping from distributions such as "P(X, Y)" to paths.
    """
    first, *rest = arguments
    if not rest and not _is_table(first):
        try:
            _require_file(first)
        except DataError as error:
            raise DataError(f"the last argument must be a data file, and {error}") from None
    query, files = (first, rest) if rest and not _is_table(first) else (None, arguments)
    if len(files) == 1 and not _is_table(files[0]):
        return query, _require_file(files[0])
    tables: dict[str, str] = {}
    for file in files:
        table = _TABLE.fullmatch(file)
        if table is None:
            raise DataError(f'with several files, say what each holds, as in "P(X, Y)={file}"')
        if table[1].strip() in tables:
            raise DataError(f"{table[1].strip()} is given two files")
        tables[table[1].strip()] = _require_file(table[2])
    return query, tables


def _require_file(path: str) -> str:
    """Return `path`, refusing a missing file at once so that a refused query cannot hide a typo."""
    from causalsym.tables.reading.files import locate

    locate(path)
    return path


def _is_table(argument: str) -> bool:
    """Whether an argument is `P(X, Y)=file`. No query has an equals sign outside all brackets."""
    table = _TABLE.fullmatch(argument)
    return table is not None and 0 < table[1].count("(") == table[1].count(")")
