import ssl

import pytest

from airproof.errors import AirproofError
from airproof.schemas.alerts import Alert, AlertKind

credentials = pytest.importorskip("airproof.alerts.credentials").build_credentials
Webhook = pytest.importorskip("airproof.alerts.webhook").Webhook


def test_tls_verifies_the_broker_unless_disabled():
    assert credentials({}) is None
    context = credentials({"security.protocol": "SSL"}).context
    assert (context.check_hostname, context.verify_mode) == (True, ssl.CERT_REQUIRED)
    scram = {"security.protocol": "sasl_ssl", "sasl.mechanisms": "SCRAM-SHA-512", "sasl.username": "u"}
    unverified = credentials({**scram, "ssl.endpoint.identification.algorithm": "none"})
    assert (unverified.protocol.value, unverified.mechanism.value, unverified.username) == (
        "SASL_SSL",
        "SCRAM-SHA-512",
        "u",
    )
    assert (unverified.ssl_context.check_hostname, unverified.ssl_context.verify_mode) == (False, ssl.CERT_REQUIRED)


@pytest.mark.parametrize(
    "setting", [{"ssl.keystore.location": "a.p12"}, {"sasl.mechanism": "OAUTHBEARER"}, {"sasl.mechanism": "GSSAPI"}, {}]
)
def test_a_security_setting_that_cannot_be_honoured_is_refused(setting):
    with pytest.raises(AirproofError, match="alerts cannot use"):
        credentials({"security.protocol": "SASL_SSL", **setting})


@pytest.mark.parametrize("url", ["example.org/t0ken", "ftp://example.org/t0ken", "https://[t0ken"])
def test_a_bad_webhook_is_refused_without_being_quoted(url):
    with pytest.raises(AirproofError, match=r"^--webhook must be an http:// or https:// address$"):
        Webhook(url, None)


def test_a_post_is_signed_only_with_a_secret_which_may_be_base64():
    alert = Alert("id", AlertKind.FAULT, "", 0, "text")
    unsigned, plain, encoded = (
        Webhook("https://example.org", key).build_request(alert, 1)[1] for key in ("", "key", "whsec_a2V5")
    )
    assert "Webhook-Signature" not in unsigned
    assert plain["Webhook-Signature"] == encoded["Webhook-Signature"]
