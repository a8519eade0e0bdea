"""Column types that mean the same in Postgres and SQLite."""

from datetime import datetime
from typing import Any

from sqlalchemy import BigInteger, DateTime, Dialect, Integer, Text, TypeDecorator
from sqlalchemy.types import TypeEngine

from airproof.schemas import airtime

Serial = BigInteger().with_variant(Integer(), "sqlite")


class Moment(TypeDecorator[int]):
    """Milliseconds since 1970 in Python, stored as `timestamptz` in Postgres and ISO 8601 text in SQLite."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def load_dialect_impl(self, dialect: Dialect) -> TypeEngine[Any]:
        return dialect.type_descriptor(Text() if dialect.name == "sqlite" else DateTime(timezone=True))

    def process_bind_param(self, value: int | None, dialect: Dialect) -> datetime | str | None:
        if value is None:
            return None
        return airtime.format_iso(value) if dialect.name == "sqlite" else airtime.to_datetime(value)

    def process_result_value(self, value: datetime | str | None, dialect: Dialect) -> int | None:
        if value is None:
            return None
        return airtime.from_datetime(datetime.fromisoformat(value) if isinstance(value, str) else value)
