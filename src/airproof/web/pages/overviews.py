"""The read-only pages: stations, alerts and model accuracy."""

from collections import Counter
from datetime import timedelta

from fastapi import APIRouter, Request, Response

from airproof.ingest.times import parse_time
from airproof.services.alert_history import read_alert_page
from airproof.web.access import Context, PageUser
from airproof.web.parameters import Text, decode_alert_cursor, encode_key
from airproof.web.rendering import render_page

router = APIRouter()

ALERTS_PER_PAGE = 50


@router.get("/")
def show_stations(request: Request, context: Context, _: PageUser, day: Text = "") -> Response:
    selected_day, now = parse_time(day, "UTC").date() if day else None, context.clock()
    overviews = sorted(context.stations.list_overviews(selected_day, now), key=lambda item: item.state != "silent")
    return render_page(
        request,
        "stations.html",
        stations=overviews,
        state_counts=Counter(overview.state for overview in overviews),
        selected_day=selected_day,
        displayed_day=selected_day or max((overview.day.date for overview in overviews), default=None),
        is_today=all(overview.day.since <= now < overview.day.until for overview in overviews),
        one_day=timedelta(1),
    )


@router.get("/alerts")
def show_alerts(request: Request, context: Context, _: PageUser, after: Text = "", mentions: bool = True) -> Response:
    alerts, next_key = read_alert_page(context.engine, decode_alert_cursor(after), ALERTS_PER_PAGE, mentions)
    next_cursor = next_key and encode_key(next_key)
    return render_page(request, "alerts.html", alerts=alerts, next_cursor=next_cursor, mentions=mentions)


@router.get("/accuracy")
def show_accuracy(request: Request, context: Context, _: PageUser) -> Response:
    return render_page(
        request,
        "accuracy.html",
        models=context.reviews.get_accuracy(),
        queued_count=sum(backlog.spot_checks for backlog in context.stations.get_backlog().values()),
        spot_check_share=context.spot_check_share,
    )
