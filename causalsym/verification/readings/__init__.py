"""What else the author of a step may have meant.

A step is refuted only if no plausible reading makes it hold, and proved only if no plausible
reading undoes the proof. Otherwise it is unknown, and a note says what to write.

| Module | Job |
|---|---|
| `reading` | the two forms of a reading: a `Tacit` premise, and a `Rival` meaning of the text |
| `weighing` | lists the readings, and keeps a verdict only if it stands under them |
| `tacit` | what authors leave unsaid about levels, symbols, covariates and errors |
| `periods` | what they leave unsaid in difference in differences |
| `rounding`, `references`, `bare_levels` | the rivals |
"""
