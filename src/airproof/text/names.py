"""Resolve station and keyword names that a user typed to their stored spellings."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from functools import lru_cache

from airproof.errors import InputError
from airproof.text import tokens

_SPACING = re.compile(r"[\s\-‐‑–—_'’‘`]+")


@lru_cache(maxsize=20_000)
def fold_name(name: str) -> str:
    """Return `name` without case, accents, spaces, hyphens or apostrophes: `5 fm` equals `5FM`."""
    return _SPACING.sub("", tokens.fold_text(name))


class NameIndex:
    """An index of `known` names. `kind`, such as "station", appears in error messages."""

    def __init__(self, kind: str, known: Iterable[str]) -> None:
        self._kind = kind
        self._spellings: dict[str, list[str]] = {}
        for name in sorted(set(known)):
            self._spellings.setdefault(fold_name(name), []).append(name)

    def find_equivalents(self, query: str) -> list[str]:
        """Return every known name that differs from `query` only in case, accents or spacing."""
        return self._spellings.get(fold_name(query), [])

    def resolve_name(self, query: str) -> str | None:
        """Return the known name that `query` refers to, or None.

        Raise `InputError` if several match equally closely.
        """
        matches = self.find_equivalents(query)
        if len(matches) < 2:
            return matches[0] if matches else None
        if query in matches:
            return query
        closest = [name for name in matches if name.casefold().split() == query.casefold().split()]
        if len(closest) == 1:
            return closest[0]
        raise InputError(f"the {self._kind} {query!r} could be {' or '.join(map(repr, matches))}; spell it as one is")

    def format_suggestion(self, query: str) -> str:
        """Return a "did you mean" suffix for an error about the unknown name `query`, or an empty string."""
        suggestions = get_close_matches(fold_name(query), self._spellings, n=1, cutoff=0.7)
        return f" (did you mean {self._spellings[suggestions[0]][0]!r}?)" if suggestions else ""
