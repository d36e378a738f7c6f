"""The errors that users are meant to read."""

from collections.abc import Iterable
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
