"""The types that all API routes share: times, pages and errors."""

import re
from typing import Annotated, Any, Generic, TypeVar

from fastapi import Query
from pydantic import AwareDatetime, BaseModel, BeforeValidator, Field

from airproof.schemas.airtime import AirTime, format_iso, from_datetime
from airproof.web.parameters import MAX_AIR_TIME

T = TypeVar("T")

_ERROR_DESCRIPTIONS = {
    400: "The body cannot be read",
    401: "No valid token",
    403: "The token's user is not a reviewer",
    404: "The resource or page does not exist",
    409: "Another user changed the resource first",
    413: "The body is too large",
    422: "A value or a file is not valid",
    503: "The database cannot be reached",
}
WRITE_ERROR_STATUSES = (400, 403, 413)


def _require_format(pattern: str, example: str) -> BeforeValidator:
    """Require a string that matches `pattern`. Pydantic would also accept a number, and guess its unit."""

    def validate_format(value: object) -> object:
        if not isinstance(value, str) or not re.fullmatch(pattern, value):
            raise ValueError(f"write it as in {example}")
        return value

    return BeforeValidator(validate_format)


TimeString = Annotated[str, Field(json_schema_extra={"format": "date-time"})]
DateString = Annotated[str, Field(json_schema_extra={"format": "date"})]
QueryTime = Annotated[
    AwareDatetime, _require_format(r"[\d-]{10}[Tt][\d:.]{5,}([Zz]|[+-]\d\d:\d\d)", "2026-11-02T08:00Z, with + as %2B")
]
DATE_VALIDATOR = _require_format(r"\d{4}-\d\d-\d\d", "2026-11-02")
Limit = Annotated[int, Query(ge=1, le=500, description="The maximum number of items on the page.")]
Cursor = Annotated[str, Query(max_length=4000, description="The `next` of the previous page.")]


class ErrorResponse(BaseModel):
    detail: str


class PageResponse(BaseModel, Generic[T]):
    items: list[T]
    next: str | None = Field(description="The cursor of the next page. Only null means the end: a page may be short.")


def describe_errors(*statuses: int) -> dict[int | str, dict[str, Any]]:
    return {status: {"model": ErrorResponse, "description": _ERROR_DESCRIPTIONS[status]} for status in statuses}


def to_air_time(value: AwareDatetime | None) -> AirTime | None:
    return None if value is None else min(max(from_datetime(value), 0), MAX_AIR_TIME)


def format_time(at: AirTime | None) -> str | None:
    return None if at is None else format_iso(at)
