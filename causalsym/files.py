"""Reading a user's text file, and writing a file without leaving half of it."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from causalsym.errors import CausalsymError, LimitError

FileName = str | os.PathLike[str]
ErrorKind = type[CausalsymError]

MAX_BYTES = 400_000_000
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
"""In order of preference: almost any bytes are valid Windows-1252."""


def as_path(name: FileName, kind: ErrorKind = CausalsymError) -> Path:
    """Return `name` as a path, with `~` expanded. Raise an error of class `kind` for a non-name."""
    if not isinstance(name, str | os.PathLike):
        raise kind(f"expected the name of a file, not {type(name).__name__}")
    return Path(os.path.expanduser(name))


def read_text(name: FileName, kind: ErrorKind) -> str:
    """Return the text of a file. Raise an error of class `kind` if the file cannot be read."""
    try:
        with as_path(name, kind).open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except (OSError, ValueError) as error:
        raise kind(f"cannot read {name!s:.200}: {_error_reason(error)}") from None
    if len(content) > MAX_BYTES:
        raise LimitError(f"{name} is larger than {MAX_BYTES:,} bytes, the limit")
    return decode(content, str(name), kind)


def decode(content: bytes, source: str, kind: ErrorKind) -> str:
    """Decode bytes as UTF-8, UTF-16 or Windows-1252, and normalise line ends to `\\n`.

    A byte-order mark is dropped. `source` names the input in the error, whose class is `kind`.
    """
    from charset_normalizer import from_bytes

    # No threshold: the detector would reject formulas and tables for looking unlike prose.
    readings = from_bytes(content, cp_isolation=_ENCODINGS, threshold=float("inf"))
    texts = {encoding: found for found in readings for encoding in found.could_be_from_charset}
    text = next((str(texts[encoding]) for encoding in _ENCODINGS if encoding in texts), None)
    if text is None or "\0" in text:
        raise kind(
            f"cannot read {source}: it is not text in UTF-8, Windows-1252, "
            "or UTF-16 with a byte-order mark; save it as UTF-8"
        )
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def write(name: FileName, content: bytes, overwrite: bool = False) -> None:
    """Write `content` to a file atomically: after a failure, the file is as it was before."""
    path = as_path(name)
    try:
        if path.exists() and not path.is_file():
            # A device or a pipe, such as /dev/stdout, must not be replaced by a file.
            with path.open("wb" if overwrite or path.is_dir() else "xb") as file:
                file.write(content)
        else:
            _write_then_rename(Path(os.path.realpath(path)), content, overwrite)
    except FileExistsError:
        raise CausalsymError(
            f"{name} exists already; to replace it pass overwrite=True, or --force to the command"
        ) from None
    except (OSError, ValueError) as error:
        raise CausalsymError(f"cannot write {name}: {_error_reason(error)}") from None


def _write_then_rename(path: Path, content: bytes, overwrite: bool) -> None:
    temporary = path.with_name(f".causalsym-{os.urandom(8).hex()}.tmp")
    leftovers = [temporary]
    try:
        with temporary.open("xb") as file:
            if overwrite and path.exists():
                path.open("ab").close()  # A rename would replace even a read-only file.
                shutil.copymode(path, temporary)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if not overwrite:
            path.touch(exist_ok=False)  # Of two writers at once, only one gets the name.
            leftovers.append(path)
        temporary.replace(path)
    except BaseException:
        for leftover in leftovers:
            with suppress(OSError):
                leftover.unlink()
        raise


def _error_reason(error: Exception) -> object:
    """Return the operating system's words for an error, or else the error itself."""
    return getattr(error, "strerror", None) or error
