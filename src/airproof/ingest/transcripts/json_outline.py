"""Inspect the keys of a JSON document without decoding its values."""

from functools import cached_property
from typing import Generic, TypeAlias, TypeVar

import msgspec
from msgspec import Raw, Struct

T = TypeVar("T")

Json: TypeAlias = bytes | Raw


class FirstItem(Struct, Generic[T], array_like=True, gc=False):
    """The first item of an array, such as the best of several alternatives. The other items are not decoded."""

    item: T | None = None


_decode_parts = msgspec.json.Decoder(dict[str, Raw] | list[Raw]).decode
_OPENING_BYTES = 4000


class JsonOutline:
    """An object's members, or an array's items and the members of the first. They are decoded on first access."""

    def __init__(self, document: Json) -> None:
        self.document = document
        self._children: dict[str, JsonOutline] = {}

    @cached_property
    def _parts(self) -> dict[str, Raw] | list[Raw]:
        try:
            return _decode_parts(self.document)
        except msgspec.ValidationError:
            return {}

    @property
    def items(self) -> list[Raw] | None:
        return self._parts if isinstance(self._parts, list) else None

    @cached_property
    def members(self) -> dict[str, Raw]:
        parts = JsonOutline(self.items[0])._parts if self.items else self._parts
        return parts if isinstance(parts, dict) else {}

    def has_leading_key(self, key: bytes) -> bool:
        """Return True if the document is an object that has `key` before any nested object."""
        before, found, _ = bytes(memoryview(self.document)[:_OPENING_BYTES]).lstrip().partition(key)
        return bool(found) and before.rfind(b"{") == 0

    def get_child(self, key: str) -> "JsonOutline":
        if key not in self._children:
            self._children[key] = JsonOutline(self.members[key])
        return self._children[key]

    def get_container_keys(self) -> list[str]:
        """Return the keys whose values are objects or arrays."""
        return [key for key, value in self.members.items() if memoryview(value)[0] in b"{["]

    def has_path(self, path: str) -> bool:
        """Return True if the dotted `path` exists. `*` is the first member, and a leading `!` negates the result."""
        if path[0] == "!":
            return not self.has_path(path[1:])
        key, _, rest = path.partition(".")
        key = next(iter(self.members), key) if key == "*" else key
        return key in self.members and (not rest or self.get_child(key).has_path(rest))
