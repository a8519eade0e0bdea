"""Convert librdkafka security settings to Faust credentials."""

import ssl
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import faust

from airproof.errors import ConfigurationError

_MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")
_SUPPORTED_SETTINGS = {
    *("sasl.mechanism", "sasl.mechanisms", "sasl.username", "sasl.password"),
    *("ssl.ca.location", "ssl.ca.pem", "ssl.certificate.location", "ssl.key.location", "ssl.key.password"),
    *("ssl.endpoint.identification.algorithm", "ssl.cipher.suites"),
}


def build_credentials(settings: Mapping[str, str]) -> Any:
    """Return Faust credentials for `settings`. Raise if Faust's client cannot honour a security setting."""
    for name in settings:
        if name.startswith(("ssl.", "sasl.")) and name not in _SUPPORTED_SETTINGS:
            raise ConfigurationError(
                f"alerts cannot use the Kafka setting {name}; it takes {', '.join(sorted(_SUPPORTED_SETTINGS))}"
            )
    protocol = settings.get("security.protocol", "plaintext").lower()
    context = _create_broker_tls_context(settings) if protocol.endswith("ssl") else None
    if not protocol.startswith("sasl"):
        return context and faust.SSLCredentials(context)
    mechanism = (settings.get("sasl.mechanism") or settings.get("sasl.mechanisms", "GSSAPI")).upper()
    if mechanism not in _MECHANISMS:
        raise ConfigurationError(
            f"alerts cannot use the SASL mechanism {mechanism}; set sasl.mechanism to one of {', '.join(_MECHANISMS)}"
        )
    username, password = settings.get("sasl.username"), settings.get("sasl.password")
    return faust.SASLCredentials(username=username, password=password, ssl_context=context, mechanism=mechanism)


def create_tls_context(**trusted_certificates: str | None) -> ssl.SSLContext:
    """Create a context that verifies certificates as librdkafka and curl do.

    Python 3.13 turns on VERIFY_X509_STRICT, which refuses a private CA that lacks an extension such as keyUsage.
    """
    context = ssl.create_default_context(ssl.Purpose.SERVER_AUTH, **trusted_certificates)
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context


def _create_broker_tls_context(settings: Mapping[str, str]) -> ssl.SSLContext:
    location = settings.get("ssl.ca.location", "probe")
    file, directory = (
        (None, None) if location == "probe" else (None, location) if Path(location).is_dir() else (location, None)
    )
    context = create_tls_context(cafile=file, capath=directory, cadata=settings.get("ssl.ca.pem"))
    if certificate := settings.get("ssl.certificate.location"):
        context.load_cert_chain(certificate, settings.get("ssl.key.location"), settings.get("ssl.key.password", ""))
    if ciphers := settings.get("ssl.cipher.suites"):
        context.set_ciphers(ciphers)
    if settings.get("ssl.endpoint.identification.algorithm", "").lower() == "none":
        context.check_hostname = False
    if settings.get("enable.ssl.certificate.verification", "true").lower() in ("false", "f", "0"):
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context
