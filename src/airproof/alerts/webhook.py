"""One HTTP request to a webhook. Its URL is often its password, so no message contains it."""

import hmac
import ssl
import string
from base64 import b64decode, b64encode
from email.utils import mktime_tz, parsedate_tz
from html import escape
from typing import NamedTuple
from urllib.parse import quote, urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
import msgspec
from yarl import URL

from airproof.alerts.credentials import create_tls_context
from airproof.errors import ConfigurationError
from airproof.schemas.airtime import HOUR, SECOND, AirTime, format_iso, get_current_time
from airproof.schemas.alerts import Alert
from airproof.text.urls import redact_row, redact_text

TIMEOUT_SECONDS = 10


class PostError(NamedTuple):
    reason: str
    status: int | None = None
    retry_after: AirTime | None = None
    """The time that the response's Retry-After header names."""


class Webhook:
    def __init__(self, url: str, secret: str | None, posts_per_second: float = 1.0) -> None:
        self.url, self.posts_per_second = _parse_url(url.strip()), posts_per_second
        self._proxy = _get_proxy(self.url)
        try:
            encoded = secret and secret.startswith("whsec_") and secret.removeprefix("whsec_")
            self._key = b64decode(encoded, validate=True) if encoded else (secret or "").encode()
        except ValueError:
            raise ConfigurationError("--webhook-secret starts with whsec_, so the rest of it must be base64") from None

    def build_request(self, alert: Alert, timestamp_seconds: int) -> tuple[bytes, dict[str, str]]:
        """Return the body and headers. `text` is escaped, because Slack interprets markup in it."""
        slack_fields = {"text": escape(redact_text(alert.text), quote=False), "mrkdwn": False, "unfurl_links": False}
        alert_fields = {name: getattr(alert, name) for name in ("id", "kind", "station", "keyword", "advertiser")}
        alert_fields |= {"details": redact_row(alert.details), "happened_at": format_iso(alert.happened_at)}
        body = msgspec.json.encode(slack_fields | alert_fields)
        headers = {
            "Content-Type": "application/json",
            "Webhook-Id": alert.id,
            "Webhook-Timestamp": str(timestamp_seconds),
        }
        if self._key:
            signature = hmac.digest(self._key, f"{alert.id}.{timestamp_seconds}.".encode() + body, "sha256")
            headers["Webhook-Signature"] = f"v1,{b64encode(signature).decode()}"
        return body, headers

    def open_session(self) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            timeout=aiohttp.ClientTimeout(TIMEOUT_SECONDS),
            connector=aiohttp.TCPConnector(ssl=create_tls_context()),
            cookie_jar=aiohttp.DummyCookieJar(),
        )

    async def post_alert(self, session: aiohttp.ClientSession, alert: Alert) -> PostError | None:
        """Post `alert` once. Return None if the response's status is 2xx."""
        body, headers = self.build_request(alert, get_current_time() // SECOND)
        request = session.post(self.url, data=body, headers=headers, proxy=self._proxy, allow_redirects=False)
        try:
            async with request as response:
                await response.content.read(65_536)  # A connection is reused only if its response has been read.
        except TimeoutError:
            return PostError(f"no answer within {TIMEOUT_SECONDS} s")
        except aiohttp.ClientHttpProxyError as error:
            return PostError(f"HTTP {error.status} from the proxy")
        except ssl.CertificateError as error:
            return PostError(f"the certificate is not trusted: {getattr(error.__cause__, 'verify_message', '')}")
        except (aiohttp.ClientError, OSError) as error:
            return PostError(getattr(error, "strerror", None) or type(error).__name__)
        if 200 <= response.status < 300:
            return None
        retry_after = parse_retry_after(response.headers.get("Retry-After", ""), get_current_time())
        return PostError(f"HTTP {response.status}", response.status, retry_after)


def parse_retry_after(header: str, received_at: AirTime) -> AirTime | None:
    """Return the time that a Retry-After header names in seconds or as a date, at most an hour after `received_at`."""
    try:
        date = parsedate_tz(header)
        retry_at = mktime_tz(date) * SECOND if date else received_at + round(float(header) * SECOND)
    except (ValueError, OverflowError):
        return None
    return min(retry_at, received_at + HOUR)


def _parse_url(text: str) -> URL:
    """Keep the percent-encoding of the path and query, which a signature may cover: yarl would turn %2F into /."""
    try:
        url, parts = URL(text), urlsplit(text)
        if url.scheme not in ("http", "https") or not url.host:
            raise ValueError("not an http(s) URL")
        path, query = (quote(part, safe=string.punctuation) for part in (parts.path, parts.query))
        return URL.build(scheme=url.scheme, authority=url.raw_authority, path=path, query_string=query, encoded=True)
    except ValueError:
        raise ConfigurationError("--webhook must be an http:// or https:// address") from None


def _get_proxy(url: URL) -> URL | None:
    """Read the proxy variables as curl does. aiohttp's `trust_env` would also send passwords from ~/.netrc."""
    proxies = getproxies()
    scheme = url.scheme if url.scheme in proxies else "all"
    if scheme not in proxies or proxy_bypass(f"{url.raw_host}:{url.port}"):
        return None
    try:
        proxy = URL(proxies[scheme] if "://" in proxies[scheme] else f"http://{proxies[scheme]}")
        if proxy.scheme not in ("http", "https") or not proxy.host:
            raise ValueError("not an http(s) URL")
    except ValueError:
        raise ConfigurationError(
            f"{scheme.upper()}_PROXY must be an http:// or https:// address, or NO_PROXY must name the webhook's host"
        ) from None
    return proxy
