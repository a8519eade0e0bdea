"""The stored form of windows and station state: MessagePack, with a column of numbers as its typecode and bytes."""

from array import array
from functools import cache
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from msgspec import msgpack

if TYPE_CHECKING:
    Times: TypeAlias = array[int]
    Floats: TypeAlias = array[float]
else:  # Python 3.11 cannot subscript `array`, and msgspec evaluates annotations.
    Times = Floats = array

T = TypeVar("T")

pack_struct = msgpack.Encoder(enc_hook=lambda column: column.typecode.encode() + column.tobytes()).encode


def unpack_struct(packed: bytes, struct_type: type[T]) -> T:
    """Decode the output of `pack_struct` as `struct_type`."""
    value: T = _get_decoder(struct_type).decode(packed)  # type: ignore[arg-type]
    return value


@cache
def _get_decoder(struct_type: Any) -> msgpack.Decoder[Any]:
    return msgpack.Decoder(struct_type, dec_hook=lambda _, packed: array(chr(packed[0]), packed[1:]))
