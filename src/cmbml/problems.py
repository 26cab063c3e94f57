"""Pydantic's account of a bad document, as one key and one cause."""

from typing import Any

from pydantic import ValidationError

_CAUSES = {"extra_forbidden": "is unknown", "missing": "is missing"}


def first_problem(error: ValidationError, document: Any) -> tuple[list[str], str]:
    """Return the keys that lead to a bad value of `document`, and what is wrong with it."""
    # A misspelt key is both unknown and missing, and the first is the better hint.
    first = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
    keys = []
    for part in first["loc"]:  # it also names the members of unions, which are not keys
        if isinstance(document, list):
            document = dict(enumerate(document))
        if isinstance(document, dict) and part in document:
            document = document[part]
        elif (first["type"], part) != ("missing", first["loc"][-1]):
            continue
        keys.append(str(part))
    if first["type"] == "value_error":
        return keys, first["msg"].removeprefix("Value error, ")
    return keys, _CAUSES.get(first["type"], f"{first['msg']}, not {first['input']!r:.80}")
