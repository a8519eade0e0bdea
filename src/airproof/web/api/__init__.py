"""The HTTP API. It calls the same services as the pages. A route function's name is its public operation id."""

from fastapi import APIRouter

from airproof.web.api import campaigns, overviews, verdicts, watchlist
from airproof.web.api.schemas import describe_errors

router = APIRouter(prefix="/api/v1", responses=describe_errors(401, 422, 503))
for section in (overviews, verdicts, campaigns, watchlist):
    router.include_router(section.router)
