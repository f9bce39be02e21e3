"""Reading a derivation file: its premises, and its chains of equal expressions.

No mathematics is skipped. Each character ends up in a formula that is parsed, in a comment, in a
label of words, in a command that only lays out, or among words that `layout` finds to be free of
mathematics.

| Module | Job |
|---|---|
| `reading` | runs the others |
| `written` | the result: premises, and chains of claims |
| `page` | takes out the header lines and the comments |
| `macros` | expands `\\newcommand` and its kin |
| `header` | reads the header lines, by grammar/header.lark |
| `layout` | sorts the body into formulas, reasons and prose |
| `formulas` | parses each formula, and gives it its meaning |
| `labels` | reads the label of a brace as further steps |
| `respelling` | rewrites some authors' notation in the text |
| `doubts` | finds signs that a reading is not the author's |
| `reasons`, `citations` | the rules that a reason names, and the statements that it cites |
| `passages` | keeps the place in the file of each stretch of text, and collects the faults |
"""

from causalsym.syntax.derivations.header import with_assumptions
from causalsym.syntax.derivations.reading import MAX_STEPS, read_derivation
from causalsym.syntax.derivations.written import Claim, Written

__all__ = ["MAX_STEPS", "Claim", "Written", "read_derivation", "with_assumptions"]
