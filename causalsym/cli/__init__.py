"""The command line. Each command imports what it needs when it runs, so that all start fast."""

from causalsym.cli.app import main

__all__ = ["main"]
