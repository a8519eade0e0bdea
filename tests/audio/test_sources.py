import ssl

import pytest
import trustme

from airproof.audio.network import find_ca_file
from airproof.errors import AirproofError
from tests.audio.signals import Redirect, encode_segment, find_beep_times, format_playlist, serve_files

ONE_BEEP = pytest.approx([0.5], abs=0.05)
FILES = {"0.ts": encode_segment(0), "a.m3u8": format_playlist("0.ts")}


@pytest.fixture
def authority(tmp_path, monkeypatch):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    return authority


def create_server_context(authority, host="127.0.0.1"):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert(host).configure_cert(context)
    return context


def link_to_stream(base_url):
    """Return files that each lead to the stream at `base_url` in a different way."""
    url = f"{base_url}/0.ts"
    return {"redirect": Redirect(url), "list.m3u": url, "segments.m3u8": format_playlist(url)}


def test_https_plays_with_a_trusted_certificate(authority):
    with (
        serve_files(FILES, create_server_context(authority)) as (secure_url, _),
        serve_files(links := link_to_stream(secure_url)) as (plain_url, _),
    ):
        for url in [*(f"{secure_url}/{name}" for name in FILES), *(f"{plain_url}/{name}" for name in links)]:
            assert find_beep_times(url) == ONE_BEEP


@pytest.mark.parametrize("fault", ["unknown authority", "wrong host"])
def test_a_bad_certificate_is_refused_before_any_request(authority, fault):
    context = create_server_context(*((authority, "radio.test") if fault == "wrong host" else (trustme.CA(),)))
    with (
        serve_files(FILES, context) as (secure_url, requests),
        serve_files(links := link_to_stream(secure_url), create_server_context(authority)) as (trusted_url, _),
    ):
        for url in [*(f"{secure_url}/{name}" for name in FILES), *(f"{trusted_url}/{name}" for name in links)]:
            with pytest.raises(AirproofError, match=r"certificate verify failed.*SSL_CERT_FILE"):
                find_beep_times(url)
    assert requests == []


def test_the_default_ca_file_holds_public_authorities_and_a_missing_one_is_named(monkeypatch, tmp_path):
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    assert ssl.create_default_context(cafile=find_ca_file()).cert_store_stats()["x509_ca"] > 50
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "missing.pem"))
    with pytest.raises(AirproofError, match=r"SSL_CERT_FILE=.*missing\.pem: is not a file"):
        find_ca_file()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("list.m3u", "{url}/0.ts"),
        ("list.M3U", "\ufeff#EXTM3U\r\n#EXTINF:-1,Café FM\r\n{url}/offline\r\n0.ts\r\n"),
        ("list.pls", "[playlist]\nNumberOfEntries=2\nFile1={url}/offline\nTitle1=A\nfile2 = {url}/0.ts\nVersion=2"),
        ("tune", "[playlist]\rFile1={url}/a.m3u8\r"),
        ("tune", "{url}/0.ts\n"),
        ("tune", FILES["a.m3u8"].replace("\n", "\r\n")),
    ],
)
def test_a_playlist_link_plays_its_first_working_stream(name, text):
    files = dict(FILES)
    with serve_files(files) as (base_url, _):
        files[name] = text.format(url=base_url)
        assert find_beep_times(f"{base_url}/{name}?id=1") == ONE_BEEP


def test_audio_under_a_playlist_s_name_plays_and_entries_resolve_against_a_redirect():
    files = {"audio.m3u": FILES["0.ts"], "moved.m3u8": Redirect("/cdn/a.m3u8"), "cdn/0.ts": FILES["0.ts"]}
    with serve_files({**files, "cdn/a.m3u8": format_playlist("0.ts?sig=a%2Fb")}) as (base_url, requests):
        assert find_beep_times(f"{base_url}/audio.m3u") == ONE_BEEP
        assert find_beep_times(f"{base_url}/moved.m3u8") == ONE_BEEP
    assert requests[-1] == "/cdn/0.ts?sig=a%2Fb"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "lists no stream"),
        ("#EXTM3U\nfile://{directory}/0.ts", "lists no stream"),
        ("#EXTM3U\nlist.m3u", "leads to over 12 playlists"),
        ("#EXTM3U\noffline?token=hunter2", "/offline: cannot be read as sound: Server returned 404"),
        ("<html>Moved</html>", "cannot be read as sound"),
    ],
)
def test_a_playlist_with_no_playable_stream_is_refused(tmp_path, text, cause):
    (tmp_path / "0.ts").write_bytes(FILES["0.ts"])
    with (
        serve_files({"list.m3u": text.format(directory=tmp_path)}) as (base_url, _),
        pytest.raises(AirproofError, match=cause) as caught,
    ):
        find_beep_times(f"{base_url.replace('://', '://me:hunter2@')}/list.m3u?token=hunter2")
    assert "hunter2" not in str(caught.value)


def format_variant(name, bandwidth, attributes=""):
    return f"#EXT-X-STREAM-INF:BANDWIDTH={bandwidth}{attributes}\n{name}.m3u8"


VIDEO = ',CODECS="avc1.64001f,mp4a.40.2"'


@pytest.mark.parametrize(
    "lines",
    [
        [format_variant("other", 320_000), format_variant("a", 96_000), format_variant("other", 24_000)],
        [format_variant("other", 24_000), format_variant("a", 48_000)],
        [format_variant("other", 100_000, VIDEO), format_variant("a", 128_000, ',CODECS="mp4a.40.2"')],
        [format_variant("other", 90_000, ',CODECS="avc1.64001f"'), format_variant("a", 800_000, VIDEO)],
        [
            '#EXT-X-MEDIA:TYPE=AUDIO,GROUP-ID="g",NAME="Spanish",URI="other.m3u8"',
            '#EXT-X-MEDIA:TYPE=AUDIO,GROUP-ID="g",NAME="English",DEFAULT=YES,URI="a.m3u8"',
            format_variant("other", 800_000, VIDEO + ',AUDIO="g"'),
        ],
    ],
)
def test_a_master_playlist_downloads_one_suitable_variant(lines):
    with serve_files({**FILES, "master.m3u8": "\n".join(["#EXTM3U", *lines])}) as (base_url, requests):
        assert find_beep_times(f"{base_url}/master.m3u8") == ONE_BEEP
    assert requests == ["/master.m3u8", "/a.m3u8", "/0.ts"]


@pytest.mark.parametrize("name", ["list.m3u", "list.m3u8"])
def test_a_playlist_on_disk_makes_no_request_and_its_error_says_what_to_give(tmp_path, name):
    with serve_files(FILES) as (base_url, requests):
        (tmp_path / name).write_text(format_playlist(f"{base_url}/0.ts"))
        with pytest.raises(AirproofError, match="give the playlist's URL"):
            find_beep_times(tmp_path / name)
    assert requests == []
