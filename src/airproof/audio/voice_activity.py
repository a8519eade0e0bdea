"""Voice activity detection. Recognisers hallucinate words in music and silence, so they receive only speech."""

from faster_whisper.vad import VadOptions, get_speech_timestamps

from airproof.audio.engine import SAMPLE_RATE, Samples

# The threshold is below Silero's usual 0.5, as adverts are spoken over music.
_OPTIONS = VadOptions(threshold=0.35, min_speech_duration_ms=100, min_silence_duration_ms=1500, speech_pad_ms=400)


def detect_speech(samples: Samples) -> list[slice]:
    """Return the speech segments in order. A segment includes its short pauses."""
    segments = get_speech_timestamps(samples, _OPTIONS, SAMPLE_RATE)
    return [slice(segment["start"], segment["end"]) for segment in segments]
