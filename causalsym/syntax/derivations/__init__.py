"""Reading a derivation file: its premises, and its chains of equal expressions.

No mathematics is skipped. Each character ends up in a formula that is parsed, in a comment, in a
label of words, in a command that only lays out, or among words that `layout` finds to be free of
mathematics.

| Module | Job |
|---|---|
| `reading` | runs the others, and parses each formula |
| `page` | takes out the header lines and the comments |
| `macros` | expands `\\newcommand` and its kin |
| `header` | reads the header lines, by grammar/header.lark |
| `layout` | sorts the body into formulas, reasons and prose |
| `labels` | writes a formula and the label of its brace as a chain |
| `guards`, `prose`, `provisos` | doubt a reading, from the page's names and its sentences |
| `dialects` | reads Tsiatis's `Y^*(1)`, Abadie's `Y^0(1)` and Manski's `y(t)` |
| `structural` | writes `Y := δ T + U` under interventions, and finds tacit premises |
| `references` | finds the a* of an assumption that may be one level, and not every value |
| `styles` | refuses `Y_0` beside `Y(0)`, which may be a baseline |
| `vocabulary` | tells words that only narrate from words that may state a premise |
| `cases`, `ranges`, `panels` | rewrite `cases`, quantifiers and the index of `Y_{it}` in the text |
| `reasons`, `citations` | the rules that a reason names, and the statements that it cites |
| `passages` | keeps the place in the file of each stretch of text, and collects the faults |
"""

from causalsym.syntax.derivations.header import with_assumptions
from causalsym.syntax.derivations.reading import MAX_STEPS, Claim, Written, read_derivation

__all__ = ["MAX_STEPS", "Claim", "Written", "read_derivation", "with_assumptions"]
