import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from airproof.text.urls import get_file_name, redact_url


@pytest.mark.parametrize(
    "url",
    [
        "https://user:SECRET@cdn.example/a.mp3",
        "https://SECRET@cdn.example/a.mp3",
        "https://user:SE@CRET@cdn.example/a.mp3",
        "https://user:SE/CRET@cdn.example/a.mp3",
        "https://cdn.example/a.mp3?token=SECRET",
        "https://cdn.example/a.mp3?X-Amz-Credential=a%2Fb&X-Amz-Signature=SECRET",
        "https://cdn.example/a.mp3?mail=a@b.example/c&sig=SECRET",
        "https://cdn.example/a.mp3#access_token=SECRET",
        "https://cdn.example/a.mp3;jsessionid=SECRET",
        "https://cdn.example/a.mp3&token=SECRET",
        "https://cdn.example/a.mp3%3Ftoken%3DSECRET",
        "https://cdn.example/exp=1~acl=%2F*~hmac=SECRET/a.mp3",
        "https://cdn.example/bcdn_token=SECRET&expires=1/a.mp3",
        "https://cdn.example/s--SECRET12--/a.mp3",
        "https://cdn.example/eyJhbGc.eyJzdWI.SECRET/a.mp3",
    ],
)
def test_credentials_are_removed(url):
    assert redact_url(url) == "https://cdn.example/a.mp3"
    assert get_file_name(url) == "a.mp3"


@pytest.mark.parametrize(
    "url",
    [
        None,
        "",
        "https://cdn.example:8443/@gull/date=2026-11-02/a%2Fb.mp3",
        "http://[::1]:8000/a.mp3",
        "file:///srv/audio/a.wav",
        "/srv/audio/show #5 @ 10:00.wav",
        "C:\\audio\\gull@10.wav",
        "gull/2026-11-02T10-00-00.flac",
    ],
)
def test_url_without_credentials_is_unchanged(url):
    assert redact_url(url) == url


@settings(derandomize=True, max_examples=300)
@given(
    prefix=st.sampled_from(["https://", "HTTP://", "rtmp://", "s3://", "//", " https://", "hls+https://"]),
    password=st.text("x/:@?#%[] \n", max_size=4),
    query=st.text("x/:@?#&=", max_size=4),
)
def test_secret_is_removed_whatever_surrounds_it(prefix, password, query):
    redacted = redact_url(f"{prefix}user:SECRET{password}SECRET@cdn.example/a.mp3?{query}SECRET")
    assert "SECRET" not in redacted
    assert redact_url(redacted) == redacted


def test_url_without_scheme_is_redacted():
    assert redact_url("user:SECRET@cdn.example/a.mp3?token=SECRET") == "cdn.example/a.mp3"


@pytest.mark.parametrize("path", ["/srv/audio/a.wav", "C:\\audio\\a.wav", "file:///srv/a.wav", "a.wav"])
def test_file_name_has_no_directory(path):
    assert get_file_name(path) == "a.wav"
