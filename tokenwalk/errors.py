"""The errors that users are meant to read."""

import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input. The message names the cause and the remedy; the command exits with status 2."""


def unknown(kind: str, name: object, valid: Iterable[str]) -> InputError:
    """The error for a name that is not among `valid`, with the nearest one that is."""
    choices = sorted(valid)
    nearest = get_close_matches(str(name).lower(), choices, n=1, cutoff=0.5)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    listing = f" Choose from: {', '.join(choices)}." if 0 < len(choices) <= 20 else ""
    return InputError(f"Unknown {kind} {name!r}.{hint}{listing}")


@contextmanager
def in_user_code(function: Callable[..., object], remedy: str = "") -> Iterator[None]:
    """Report an error in a user's function with the line that raised it."""
    try:
        yield
    except Exception as error:
        code = getattr(function, "py_func", function).__code__
        lines = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == code.co_filename]
        line, text = (lines[-1].lineno, lines[-1].line) if lines else (code.co_firstlineno, "")
        where = f"{code.co_name} ({code.co_filename}, line {line}{f': {text}' if text else ''})"
        raise InputError(f"{where} failed with {type(error).__name__}: {error}. {remedy}".strip()) from error
