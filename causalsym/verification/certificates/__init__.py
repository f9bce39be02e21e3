"""Proving that the gap between two sides is 0, or is not negative.

The gap is brought to a standard form, which is linear in it. What is left must be a combination of
assumed equalities and, for an inequality, of parts that are not negative. That combination is the
certificate. The kernel checks the proof that is built from it.

| Module | Job |
|---|---|
| `forms` | the standard form: sums, declared levels and divisors |
| `responses` | its moves that write a probability in potential outcomes, and split it |
| `units` | its moves by what holds in every unit |
| `implied` | its move by an assumed implication |
| `scores` | its moves beside the indicator of a relation, such as `1[e(x') = e(x)]` |
| `monomials` | the terms of a polynomial, as sums over flat products |
| `facts` | the multiples of an assumption that may be part of a certificate |
| `parts` | the parts that are not negative |
| `simplex` | the exact search for a combination |
| `gaps` | the search for a certificate within one form |
| `tactic` | which forms are tried, and how a step becomes a gap |
"""
