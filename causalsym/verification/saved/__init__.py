"""Writing an answer with its proof as JSON, and checking it again."""
