"""What authors leave unsaid when an outcome is seen before and after the treatment.

The period is part of the outcome's name, as in `Y_{pre}` and `Y_1`, or is a variable, as in
`E[Y | D=1, T=0]`. A text with a graph leaves nothing unsaid about what the treatment affects.
"""

import re
from collections.abc import Iterator

from causalsym.language import expressions as e
from causalsym.language.expressions import variables_in
from causalsym.language.node import postorder
from causalsym.language.statements import Always, Equality
from causalsym.language.terms import (
    FACTUAL,
    Event,
    Expr,
    Level,
    Literal,
    Symbol,
    Variable,
    world_of,
)
from causalsym.render.text import level_text, name_text
from causalsym.verification.readings.reading import Step, Tacit

_DATED = re.compile(
    r"(.+?)_?\{?(?:(pre|before|base(?:line)?)|(post|after)|t?_?([-+]?\d+)|t)\}?", re.IGNORECASE
)
_TIME = re.compile(r"t|time|period|year|wave|post|after", re.IGNORECASE)
_EARLY = re.compile(r"pre|before|base(?:line)?", re.IGNORECASE)
_ANTICIPATION = "the treatment changes the outcome of an earlier period (anticipation)"


def no_anticipation(step: Step) -> Iterator[Tacit]:
    """The treatment does not change the outcome of a period before it.

    That is expected of the first period, where an assumption compares it with another.
    """
    if not (cause := _treatment(step)):
        return
    outcomes = dict.fromkeys(v.name for v in step.variables if v.world.settings)
    compared = [{v.name for v in variables_in(stated)} for stated in step.premises.assumptions]
    for name, later, is_first in _earlier_outcomes(step):
        if not _is_spoken_of(name, cause, step):
            is_trend = any(name in names and names & later for names in compared)
            line, claim, events = _no_effect(name, cause, step)
            yield Tacit(
                _ANTICIPATION, f"assume: {line}", is_first and is_trend, [Always(claim, events)]
            )
    for time, levels in _period_variables(step).items():
        now = Symbol(time, time.lower())
        for name in () if time in _treated_cell(step) else outcomes:
            line, claim, events = _no_effect(name, cause, step)
            for level in levels:
                changed = e.Product((e.Indicator(now, Literal(level)), e.subtract(e.ONE, claim)))
                when = Event(Variable(time), now)
                stated = Always(e.Relation("=", changed, e.ZERO), (when, *events))
                if stated not in step.premises.assumptions:
                    early = f"assume: {time} = {level_text(level)} => {line}"
                    is_expected = level == levels[0] and time in _trend_conditions(step)
                    yield Tacit(_ANTICIPATION, early, is_expected, [stated])


def treated_group(step: Step) -> Iterator[Tacit]:
    """Where the text has periods but never shows the treatment, one group has it.

    If the period is a variable, the group has it only in the later period.
    """
    if not (cell := _treated_cell(step)):
        return
    names = [_treatment(step) or "", *cell]
    taken, *others = values = [Symbol(name, name.lower()) for name in names]
    factors: list[Expr] = []
    spelled = []
    for value, (name, level) in zip(others, cell.items(), strict=True):
        is_dummy = level == 1 and {*step.types.known_levels(name)} <= {0, 1}
        factors.append(value if is_dummy else e.Indicator(value, Literal(level)))
        spelled.append(name_text(name) if is_dummy else f"1[{name}={level_text(level)}]")
    events = tuple(map(Event, map(Variable, names), values))
    stated = Always(e.Relation("=", taken, e.product(factors)), events)
    line = f"assume: {names[0]} = {' '.join(spelled)}"
    yield Tacit(f"{names[1]} does not say who is treated", line, True, [stated])


def _treated_cell(step: Step) -> dict[str, Level]:
    """Return the group, and any period variable, with their levels in the treated cell.

    The group is the one whose `Y(1)` the step has, or else G=1. Empty if there is no such cell.
    """
    cause, times = _treatment(step), _period_variables(step)
    if not cause or Variable(cause) in step.variables or not (times or _earlier_outcomes(step)):
        return {}
    parts = (part for root in (*step.sides, *step.premises.assumptions) for part in postorder(root))
    given = [
        (x.variable.name, x.value.level, term.variables[0].world.values.get(cause) is Literal(1))
        for term in parts
        if isinstance(term, e.Term)
        for x in term.given
        if isinstance(x.value, Literal) and x.variable.world is FACTUAL
    ]
    groups = {
        (name, level) for name, level, is_treated in given if is_treated and name not in times
    }
    groups = groups or {
        (name, level) for name, level, _ in given if level == 1 and name not in times
    }
    if len(groups) != 1:
        return {}
    later = {(name, level) for name, level, _ in given if level not in times.get(name, [level])}
    return dict([*groups, *(later if len(later) == 1 else ())])


def _treatment(step: Step) -> str | None:
    """Return the one variable that is set, in a text with no graph; None if there is no such."""
    causes = {name for v in step.variables for name in v.world.values}
    return causes.pop() if len(causes) == 1 and step.premises.graph is None else None


def _earlier_outcomes(step: Step) -> list[tuple[str, set[str], bool]]:
    """Return each outcome of an early period, the later ones, and whether it is the first."""
    dated = {v.name: period for v in step.variables if (period := _period(v.name))}
    found = []
    for name in dict.fromkeys(v.name for v in step.variables if v.world.settings):
        if name in dated:
            stem, time = dated[name]
            times = {other: t for other, (own, t) in dated.items() if own == stem}
            later = {other for other, t in times.items() if t > time}
            if later or time < 0:
                found.append((name, later, time == min(times.values())))
    return found


def _period(name: str) -> tuple[str, int] | None:
    """Split a name such as `Y_pre` or `Y_2` into its stem and time; None if it has no period."""
    if not (found := _DATED.fullmatch(name)):
        return None
    stem, before, after, index = found.groups()
    return stem.lower(), -1 if before else 1 if after else int(index or 0)


def _is_spoken_of(name: str, cause: str, step: Step) -> bool:
    """Whether an assumed equation already says what the outcome `name` is under treatment."""
    equations = [x for x in step.premises.assumptions if isinstance(x, (Equality, Always))]
    return Variable(name, world_of({cause: Literal(1)})) in variables_in(*equations)


def _trend_conditions(step: Step) -> set[str]:
    """Return the variables that tell apart the four means of an assumption of parallel trends."""
    found: set[str] = set()
    for stated in step.premises.assumptions:
        terms = [part for part in postorder(stated) if isinstance(part, e.Term)]
        given = dict.fromkeys(x for t in terms for x in t.given if isinstance(x.value, Literal))
        names = [event.variable.name for event in given]
        varied = {name for name in names if names.count(name) > 1}
        if isinstance(stated, Equality) and len(terms) == 4 and len(varied) == 2:
            found |= varied
    return found


def _period_variables(step: Step) -> dict[str, list[Level]]:
    """Return each variable that may be the period, with its levels that may precede treatment."""
    cause, trend = _treatment(step), _trend_conditions(step)
    found: dict[str, list[Level]] = {}
    for name in (v.name for v in step.variables if v.world is FACTUAL and v.name != cause):
        levels = [*(step.premises.levels.get(name) or step.types.known_levels(name))]
        if early := [x for x in levels if isinstance(x, str) and _EARLY.fullmatch(x)]:
            found[name] = [*early]
        elif _TIME.fullmatch(name) or {name, cause} == trend:
            levels = levels if str in map(type, levels) else sorted(levels)
            found[name] = levels[:-1] or [level for level in levels if level == 0]
    return found


def _no_effect(name: str, cause: str, step: Step) -> tuple[str, e.Indicator, tuple[Event, Event]]:
    """Return `Y(1) = Y(0)` as a header line spells it, and as a claim with its events."""
    is_binary = {*step.types.known_levels(cause)} <= {0, 1}
    treated = Literal(1) if is_binary else Symbol(cause, cause.lower())
    value, same = (Symbol(name, name.lower() + mark) for mark in ("", "'"))
    one, other = (Variable(name, world_of({cause: level})) for level in (treated, Literal(0)))
    # The reader stores Y_{pre} as y_pre and Y_0 as Y0.
    spelled = re.sub(r"^([A-Za-z])(\d+)$", r"\1_\2", name)
    spelled = re.sub(r"_([^{].+)", r"_{\1}", spelled)
    spelled = re.sub(r"^[a-z]_", lambda stem: stem[0].upper(), spelled)
    # Bare levels would have to be in the text's own style.
    line = f"{spelled}({cause}={1 if is_binary else cause.lower()}) = {spelled}({cause}=0)"
    return line, e.Indicator(value, same), (Event(one, value), Event(other, same))
