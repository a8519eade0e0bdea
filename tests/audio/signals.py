"""Synthetic audio with known times, an exact engine for it, and stream servers on loopback."""

import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from io import BytesIO

import av
import numpy as np

from airproof.audio.chunking import split_at_pauses
from airproof.audio.decoding import decode_audio
from airproof.audio.engine import SAMPLE_RATE
from airproof.schemas.messages import Word


def read_clip(path):
    return np.concatenate([block.samples for block in decode_audio(path)])


def generate_beeps(times, seconds, rate=SAMPLE_RATE):
    signal = np.zeros(round(seconds * rate), np.float32)
    for at in times:
        signal[round(at * rate) :][: rate // 5] = 0.5 * np.sin(np.arange(rate // 5) * 2 * np.pi * 440 / rate)
    return signal


class BeepEngine:
    language = "en"
    chunk_seconds = 25.0

    def recognise_words(self, samples):
        is_loud = np.flatnonzero(abs(samples) > 0.1)
        return [
            Word("beep", int(at) / SAMPLE_RATE, 0.2, 1.0)
            for at in is_loud[np.diff(is_loud, prepend=-SAMPLE_RATE) > SAMPLE_RATE // 10]
        ]


def encode_audio(
    signal,
    container_format="mp3",
    codec="mp3",
    rate=SAMPLE_RATE,
    layout="mono",
    video=False,
    start_seconds=0,
    options=None,
):
    data = BytesIO()
    is_bare = {"write_xing": "0", "id3v2_version": "0"} if container_format == "mp3" else {}
    with av.open(data, "w", container_format, container_options=options or is_bare) as file:
        if video:
            video_stream = file.add_stream("mpeg4", 1, width=16, height=16)
        track = file.add_stream(codec, rate, layout=layout)
        if video:
            file.mux([*video_stream.encode(av.VideoFrame(16, 16, "yuv420p")), *video_stream.encode(None)])
        for at in range(0, len(signal), 4000):
            frame = av.AudioFrame.from_ndarray(signal[np.newaxis, at : at + 4000], "fltp", "mono")
            frame.sample_rate, frame.pts = rate, at + round(start_seconds * rate)
            file.mux(track.encode(frame))
        file.mux(track.encode(None))
    return data.getvalue()


@contextmanager
def serve_stream(*responses):
    """Serve each connection the next of `responses`: bytes, or a function of the handler. Refuse later ones."""
    pending_responses = list(responses)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            response = pending_responses.pop(0) if pending_responses else None
            if response is None:
                return self.send_error(503)
            self.send_response(200)
            with suppress(ConnectionError):
                if callable(response):
                    return response(self)
                self.end_headers()
                self.wfile.write(response)
            return None

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/live"
        server.shutdown()


@contextmanager
def serve_files(files, ssl_context=None):
    """Yield the base URL and the list of request paths. A value is a body, a `Redirect`, or a function giving one."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            body = files.get(self.path.partition("?")[0][1:])
            body = body(self) if callable(body) else body
            if body is None:
                return self.send_error(404)
            self.send_response(302 if isinstance(body, Redirect) else 200)
            if isinstance(body, Redirect):
                self.send_header("Location", body)
            data = body.encode() if isinstance(body, str) else body
            self.send_header("Content-Length", str(len(data)))
            with suppress(OSError):
                self.end_headers()
                self.wfile.write(data)
            return None

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if ssl_context:
            server.socket = ssl_context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http{'s' if ssl_context else ''}://127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()


class Redirect(str):
    """The `Location` of a 302 response."""


def encode_segment(start_seconds, seconds=2, codec="mp2", **options):
    """Return an MPEG-TS segment with one beep, half a second in."""
    return encode_audio(
        generate_beeps([0.5], seconds, 48_000), "mpegts", codec, 48_000, start_seconds=start_seconds, **options
    )


def format_playlist(*lines, sequence=0, is_finished=True):
    """Return an HLS media playlist. A line that is not a tag is a segment of 2 s."""
    body = [line if line.startswith("#") else f"#EXTINF:2.0,\n{line}" for line in lines]
    header = ["#EXTM3U", "#EXT-X-TARGETDURATION:2", f"#EXT-X-MEDIA-SEQUENCE:{sequence}"]
    return "\n".join([*header, *body, "#EXT-X-ENDLIST" if is_finished else ""])


def find_beep_times(source, warn=None):
    chunks = split_at_pauses(decode_audio(source, warn), 25)
    return [
        chunk.at / SAMPLE_RATE + word.start for chunk in chunks for word in BeepEngine().recognise_words(chunk.samples)
    ]


def send_then_stall(data, until):
    """Return a response that sends `data` and then stalls with the connection open."""

    def send_response(handler):
        handler.end_headers()
        handler.wfile.write(data)
        until.wait(60)

    return send_response


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)
