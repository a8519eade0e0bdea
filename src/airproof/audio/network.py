"""The trusted certificate authorities, and HTTP requests for playlists, segments and keys."""

import os
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import certifi
import httpx

from airproof.errors import ConfigurationError, InputError, UnavailableError
from airproof.text.urls import redact_url


def find_ca_file() -> str:
    """Return `SSL_CERT_FILE`, else the system's CA bundle, else certifi's. FFmpeg's TLS library finds none itself."""
    paths = ssl.get_default_verify_paths()
    if (configured := os.environ.get(paths.openssl_cafile_env)) and not paths.cafile:
        raise ConfigurationError(f"{paths.openssl_cafile_env}={configured}: is not a file")
    # A standalone Python on Debian finds the system's directory of certificates, but not the bundle in it.
    debian_bundle = Path(paths.capath or paths.openssl_capath, "ca-certificates.crt")
    return paths.cafile or (str(debian_bundle) if debian_bundle.is_file() else certifi.where())


def create_client(timeout_seconds: float) -> httpx.Client:
    """Create a client that verifies certificates, follows redirects, and keeps cookies and connections."""
    ca_file = find_ca_file()
    try:
        context = ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise ConfigurationError(f"{ca_file}: cannot be loaded as CA certificates: {error}") from None
    # Python 3.13 sets this flag, which refuses private authorities that FFmpeg accepts.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return httpx.Client(verify=context, timeout=timeout_seconds, follow_redirects=True)


@contextmanager
def open_response(client: httpx.Client, url: str, headers: dict[str, str] | None = None) -> Iterator[httpx.Response]:
    """Send a GET request. An error, also while the body is read, is an `AirproofError` without the URL's secrets."""
    name = redact_url(url)
    try:
        with client.stream("GET", url, headers=headers) as response:
            if not response.is_success:
                raise UnavailableError(f"{name}: the server returned {response.status_code} {response.reason_phrase}")
            yield response
    except (httpx.InvalidURL, httpx.UnsupportedProtocol, UnicodeError):
        raise InputError(f"{name}: is not a valid HTTP URL") from None
    except (httpx.NetworkError, httpx.TimeoutException) as error:
        hint = "; set SSL_CERT_FILE to trust a private authority" if "CERTIFICATE_VERIFY" in str(error) else ""
        raise UnavailableError(f"{name}: cannot be fetched: {error}{hint}") from None
    except httpx.HTTPError as error:  # The text of a protocol error may quote a redirect's URL.
        raise UnavailableError(f"{name}: cannot be fetched: {type(error).__name__}") from None


def join_chunks(chunks: Iterator[bytes], url: str, max_bytes: int) -> bytes:
    """Return the concatenation of `chunks`, or raise as soon as it exceeds `max_bytes`."""
    body = bytearray()
    for chunk in chunks:
        body += chunk
        if len(body) > max_bytes:
            raise InputError(f"{redact_url(url)}: is larger than the limit of {max_bytes:,} bytes")
    return bytes(body)
