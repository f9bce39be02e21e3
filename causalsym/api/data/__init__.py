"""The public functions that take data (`estimate`, `decompose`, `bounds`), and their results."""
