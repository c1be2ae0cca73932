"""The error that users see."""

from collections.abc import Iterable

BAD_INPUT_STATUS = 2


class InputError(ValueError):
    """Something that the user gave is wrong. The message names the file, place and remedy."""


def one_line(error: InputError | OSError) -> str:
    """The error as a command prints it."""
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}. Check the path and its permissions."
    return " ".join(str(error).splitlines())


def closest(name: str, known: Iterable[str]) -> str:
    """A sentence that points from a mistaken name to the likeliest right one."""
    import difflib  # only ever needed on the way out, so kept from the onboard loop's memory

    by_lower_case = {candidate.lower(): candidate for candidate in known}
    matches = difflib.get_close_matches(name.lower(), by_lower_case, n=1, cutoff=0)
    return f'The closest is "{by_lower_case[matches[0]]}"' if matches else "There are none"
