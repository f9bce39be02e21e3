"""Bounds as formulas in the available tables, each with a proof that the kernel has replayed.

| Module | Job |
|---|---|
| `polytopes` | exact linear algebra, and the vertices of a dual programme |
| `designs` | the role of each variable in a programme, and whether the programme is sharp |
| `programmes` | the linear programme of one design, solved symbolically |
| `shapes` | building an expression and its bound in parallel |
| `combinations` | bounding a linear combination of probabilities, by the best design that fits |
| `arithmetic` | bounding a whole query, from the bounds on its linear combinations |
| `proofs` | the entry point: proving each bound, and trying wider ones if a proof fails |
| `derivations` | the proofs as lines of a derivation |
"""
