"""Parsers for queries, statements and derivation files.

| Modules | Job |
|---|---|
| `source`, `tex`, `scanning` | from characters to tokens |
| `names`, `brackets`, `cursor`, `tokens` | which word is a keyword, a variable or a defined name |
| `glued` | a word that is several names |
| `lookalikes`, `coefficients` | refusing notation that may mean something else |
| `habits`, `regressions` | what a whole text shows about its notation |
| `implications` | assumptions with `⇒`, `:=` or an interval |
| `parser`, `trees` | from tokens to parse trees, by the grammars |
| `readers` | from trees to expressions and statements |
| `own_values` | a placeholder for each random variable, until it is spelled out |
| `textbook`, `derivations` | the shorthand of papers; whole files |
"""
