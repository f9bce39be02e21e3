"""The shorthand of papers and textbooks, each kind spelled out into the plain notation.

| Module | Reads | Works on |
|---|---|---|
| `decoration` | colours, boxes, labelled braces | characters |
| `histories` | `\\bar a`, `\\prod_{k=0}^{K}` | tokens |
| `operators` | `\\sum_{z=0}^1`, `E_X E[Y | X]` | tokens |
| `numerals` | `2\\frac{1}{2}` and `P(y).2`, to refuse them | tokens |
| `labels` | `X^{obs}` where that is a variable, and `Y1i` | tokens |
| `spelling`, `named` | what a header defines, and Greek letters | tokens |
| `indices` | the unit's index in `Y_i` | tokens |
| `arguments` | `Y^2(1)`, and `Y(a + δ)`, to refuse it | tokens |
| `families` | `{Y(d) : d ∈ {0, 1}}` in an independence | tokens |
| `scores` | `Y(a) ⫫ A | e(X)` | tokens |
| `values` | `x_1`, `Y(t-1)`, `\\sum_{s=1}^2` | tokens |
| `connectives` | `A=1 or Y=1`, `A \\in \\{1, 2\\}` | tokens |
| `densities` | `f_{Y|X}(y|x)`, `\\int ... dF(x)` | parse trees |
| `implied` | which variables a text means when there is no graph | parse trees |
| `bare_levels`, `short_lists` | which treatment the 1 of `Y(1)` sets | settings |
"""
