"""Stations, alerts and the model's accuracy."""

from datetime import date
from typing import Annotated, Any

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from airproof.errors import NotFoundError
from airproof.schemas.coverage import StationStatus
from airproof.schemas.messages import YEARS
from airproof.services.alert_history import read_alert_page
from airproof.web.access import ApiUser, Context
from airproof.web.api.schemas import (
    DATE_VALIDATOR,
    Cursor,
    DateString,
    Limit,
    PageResponse,
    TimeString,
    describe_errors,
    format_time,
)
from airproof.web.parameters import decode_alert_cursor, encode_key

router = APIRouter(tags=["Stations"])


class StationResponse(BaseModel):
    station: str
    timezone: str
    state: StationStatus = Field(description="`scanned` is a station that no monitor has received.")
    heard_at: TimeString | None
    last_word_at: TimeString | None
    day: DateString = Field(description="On the station's clock. The next three fields are about this day.")
    listened: list[tuple[TimeString, TimeString]]
    mentions: int = Field(description="Genuine hits.")
    hits: int
    backlog: int = Field(description="Hits in the review queue, of any day.")


class AlertResponse(BaseModel):
    id: str
    kind: str
    station: str
    keyword: str | None
    advertiser: str | None
    happened_at: TimeString
    raised_at: TimeString
    text: str
    delivery: str
    attempts: int
    error: str | None


class ErrorRateResponse(BaseModel):
    checked: int
    wrongly_accepted: int
    wrongly_rejected: int
    error_rate: float
    low: float = Field(description="With `high`, the 95% interval of the error rate.")
    high: float


class AccuracyResponse(ErrorRateResponse):
    model: str
    stations: dict[str, ErrorRateResponse]


@router.get("/stations", response_model=list[StationResponse], responses=describe_errors(404))
def list_stations(
    context: Context,
    _: ApiUser,
    day: Annotated[Annotated[date, DATE_VALIDATOR] | None, Query(description="Default: today.")] = None,
) -> Any:
    """Each station's state, and one day's coverage and mentions."""
    if day and day.year not in YEARS:
        raise NotFoundError(f"there are no days outside the years {YEARS[0]} to {YEARS[-1]}")
    return [
        {
            "station": overview.station,
            "timezone": str(overview.zone),
            "state": overview.state,
            "heard_at": format_time(overview.last_message_at),
            "last_word_at": format_time(overview.last_word_at),
            "day": overview.day.date.isoformat(),
            "listened": [(format_time(start), format_time(end)) for start, end in overview.day.covered_periods],
            "mentions": overview.day.mention_count,
            "hits": overview.day.hit_count,
            "backlog": overview.doubtful_count + overview.spot_check_count,
        }
        for overview in context.stations.list_overviews(day, context.clock())
    ]


@router.get("/alerts", response_model=PageResponse[AlertResponse], responses=describe_errors(404))
def list_alerts(context: Context, _: ApiUser, limit: Limit = 100, cursor: Cursor = "") -> Any:
    """Newest first."""
    alerts, next_key = read_alert_page(context.engine, decode_alert_cursor(cursor), limit, include_mentions=True)
    items = [alert | {name: format_time(alert[name]) for name in ("happened_at", "raised_at")} for alert in alerts]
    return {"items": items, "next": next_key and encode_key(next_key)}


@router.get("/accuracy", response_model=list[AccuracyResponse])
def list_accuracy(context: Context, _: ApiUser) -> Any:
    """Each model's error rate on spot checks of its confident verdicts."""
    return [
        {"model": model, **overall._asdict(), "stations": {name: rate._asdict() for name, rate in stations.items()}}
        for model, overall, stations in context.reviews.get_accuracy()
    ]
