"""Finding the signs that a derivation may not mean what it was read to say.

| Module | Job |
|---|---|
| `guards`, `prose`, `provisos` | doubt a reading, from the page's names and its sentences |
| `vocabulary` | tells words that only narrate from words that may state a premise |
| `structural` | writes `Y := δ T + U` under interventions, and finds tacit premises |
| `causal_order` | finds the causal order that a text with no graph implies |
| `references` | finds the a* of an assumption that may be one level, and not every value |
| `styles` | refuses `Y_0` beside `Y(0)`, which may be a baseline |
"""
