"""Conditional tables joined by the chain rule, as a case-control study is with a prevalence."""

from causalsym.identification.context import Ask, Naming, Table, as_ask, only, without
from causalsym.identification.rewriting import Grain, Rewrite, start
from causalsym.language import expressions as e
from causalsym.language.node import Recursion, run
from causalsym.language.statements import Distribution, Problem


class Joints:
    """P(A, G) for each table P(A | G) whose P(G), under the same `do`, can be had."""

    def __init__(self, problem: Problem) -> None:
        self._graph, available = problem.graph, problem.available or ()
        self._held = [Table.of(table) for table in available]
        self.sources: dict[Distribution, Distribution] = {}
        """Each joint table, after any that it is built on, with its conditional table."""
        margins = [table for table in self._held if not table.given]
        for margin in margins:
            for table in available:
                joint = Distribution(table.variables + table.given, table.do)
                fits = set(table.do) == set(margin.do) and margin.variables.issuperset(table.given)
                if table.given and fits and joint not in self.sources:
                    self.sources[joint] = table
                    margins.append(Table.of(joint))

    def taken_apart(self, rewrite: Rewrite) -> Rewrite:
        """Go on until each term is in a table that is really at hand."""
        naming = Naming(self._graph, rewrite.result)
        asks = [(term, as_ask(term)) for term in e.terms_in(rewrite.result)]
        return rewrite.within(*(run(self._apart(naming, term, ask)) for term, ask in asks if ask))

    def _apart(self, naming: Naming, term: e.Term, ask: Ask) -> Recursion[Rewrite]:
        if any(table.holds(ask) for table in self._held):
            return start(term)
        around = ask.head.values(), ask.given.values(), ask.do.values()
        if ask.mean:
            level = naming.summed(ask.head, *around)
            parts = [Ask(level, ask.given, ask.do)]
            weighted = e.product([*level.values(), parts[0].term()])
            rewrite = start(term).by("expectation", e.sum_over(level.values(), weighted))
        elif ask.given:
            parts = [Ask(head, {}, ask.do) for head in ({**ask.head, **ask.given}, ask.given)]
            rewrite = start(term).by("chain rule", e.Ratio(parts[0].term(), parts[1].term()))
        else:
            given = next(t.given for joint, t in self.sources.items() if Table.of(joint).holds(ask))
            summed = naming.summed([name for name in given if name not in ask.head], *around)
            head = {**ask.head, **summed}
            strata = only(head, given)
            parts = [Ask(without(head, given), strata, ask.do), Ask(strata, {}, ask.do)]
            wider = e.sum_over(summed.values(), Ask(head, {}, ask.do).term())
            chained = e.sum_over(summed.values(), e.product(part.term() for part in parts))
            rewrite = start(term).by("total probability", wider, Grain.LEADING)
            rewrite = rewrite.by("chain rule", chained)
        done = []
        for part in parts:
            done.append((yield self._apart(naming, part.term(), part)))
        return rewrite.within(*done)
