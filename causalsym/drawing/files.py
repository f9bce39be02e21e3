"""Writing a result to a file without losing what was there."""

from os import PathLike
from pathlib import Path

from causalsym.errors import CausalsymError

FileName = str | PathLike[str]


def as_path(name: FileName) -> Path:
    if not isinstance(name, str | PathLike):
        raise CausalsymError(f"expected the name of a file, not {type(name).__name__}")
    return Path(name)


def write(name: FileName, content: bytes, overwrite: bool = False) -> None:
    path = as_path(name)
    try:
        with path.expanduser().open("wb" if overwrite else "xb") as file:
            file.write(content)
    except FileExistsError:
        raise CausalsymError(
            f"{path} exists already; to replace it pass overwrite=True, or --force to the command"
        ) from None
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise CausalsymError(f"cannot write {path}: {cause}") from None
