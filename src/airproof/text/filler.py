"""Find the intervals of a transcript that contain only the filler text that Whisper outputs for silence."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise

from airproof.schemas.messages import Word
from airproof.schemas.recordings import RecordingGap
from airproof.text.hallucination import normalize_words

SILENCE_MARKER = "<silence>"
"""Represents a segment such as `[BLANK_AUDIO]` until its interval is recorded. It never appears in a message."""
SPEECH_MARGIN_SECONDS = 5.0
"""Filler within this distance of other words is treated as speech."""

_MIN_SILENCE_SECONDS = 60.0
MIN_FILLER_SECONDS = 25.0
"""From its first word to its last. Whisper writes filler once in each 30 s window, so this takes two windows."""
_MAX_WORD_SECONDS = 1.0
_SAMPLE_STEP = 16

_PHRASES = """
    you | thank you so very much | thanks for watching | thanks for listening | bye | bye-bye | okay | oh | the end
    | please subscribe to my channel | don't forget to like and subscribe | i'll see you in the next video | next time
    | subtitles by the amara.org community | transcription by castingwords | translation by eso | transcribed by
    | https://otter.ai | subs by www.zeoranger.co.uk | captions by gettranscribed.com | silence
    | vielen dank fürs für's zuschauen | danke | tschüss | untertitel der amara.org-community | untertitel von stephanie
    | geiges | untertitelung im auftrag des zdf für funk 2017 2018 2019 2020 2021 | aufgrund | copyright wdr swr
    | merci beaucoup d'avoir regardé cette vidéo | sous-titres réalisés par para la communauté d'amara.org
    | sous-titrage société radio-canada st' 501 | muchas gracias por ver el video vídeo | suscríbete al canal
    | subtítulos realizados por la comunidad de | obrigado obrigada por assistir | legendas pela comunidade | tchau
    | grazie a tutti per la visione | sottotitoli creati dalla comunità | e revisione a cura di qtss
    | bedankt voor het kijken | dank u wel | ondertitels ingediend door de gemeenschap | ondertiteld | tv gelderland
    | baie dankie | dziękuję dziękuje dzięki za uwagę oglądanie | napisy stworzone przez społeczność
    | спасибо за просмотр внимание | продолжение следует | субтитры сделал создавал dimatorzok
    | редактор субтитров а.синецкая а.семкин корректор а.егорова | дякую за перегляд
    | altyazı m.k. | izlediğiniz İzlediğiniz için teşekkür ederim teşekkürler | terima kasih telah menonton
    | takk for at du så med | tack för att du tittade | tak | kiitos | شكرا شكراً للمشاهدة | اشتركوا في القناة
    | ترجمة نانسي قنقر | धन्यवाद | 시청해주셔서 시청해 주셔서 감사합니다 고맙습니다 | mbc 뉴스 이덕영입니다
"""
_UNSPACED_PHRASES = """
    ご視聴ありがとうございました ありがとうございます おやすみなさい 谢谢观看 謝謝觀看 谢谢大家 謝謝大家
    字幕由amara.org社区提供 字幕由amara.org社群提供 请不吝点赞 订阅 转发 打赏支持明镜与点点栏目
"""
"""Word timestamps cut these anywhere, so every substring counts."""
_VOCABULARY = frozenset(
    normalize_words(
        [
            SILENCE_MARKER,
            *_PHRASES.replace("|", "").split(),
            *(part for phrase in _PHRASES.split() for part in re.findall(r"[-'.]?\w+", phrase)),
            *(
                phrase[start:stop]
                for phrase in _UNSPACED_PHRASES.split()
                for stop in range(len(phrase) + 1)
                for start in range(stop)
            ),
        ]
    )
)


@lru_cache(maxsize=4096)
def is_filler(text: str) -> bool:
    """Return True if the word occurs in one of Whisper's phrases for silence. Many ordinary words do."""
    return normalize_words([text])[0] in _VOCABULARY


def mark_silences(words: Sequence[Word], end: float, is_complete: bool = True) -> Iterator[RecordingGap]:
    """Yield each interval that contains only filler, and set `suspect` on its words.

    `end` is the time up to which the recogniser has run. A recording that `is_complete` and has no other word is silent
    throughout, however little filler it has.
    """
    if not words or end < MIN_FILLER_SECONDS:
        return
    if is_complete and all(is_filler(word.word) for word in words):
        if any(map(_is_distinctive, normalize_words([word.word for word in words]))):
            yield _mark_gap(words, 0.0, end)
        return
    # Only the words between two distant sampled words of speech need to be examined.
    sample = normalize_words([word.word for word in words[::_SAMPLE_STEP]])
    speech_indexes = [index * _SAMPLE_STEP for index, token in enumerate(sample) if token not in _VOCABULARY]
    for first, last in pairwise([0, *speech_indexes, len(words) - 1]):
        if words[last].start - words[first].start >= MIN_FILLER_SECONDS:
            yield from _mark_section(words[first : last + 1], end)


def _mark_section(words: Sequence[Word], end: float) -> Iterator[RecordingGap]:
    """Yield the silences among `words`, whose first and last are each speech or an edge of the recording."""
    tokens = normalize_words([word.word for word in words])
    flags = bytes(map(_VOCABULARY.__contains__, tokens))
    for run in re.finditer(b"\x01{2,}", flags):
        first, stop = run.span()
        if words[stop - 1].start - words[first].start < MIN_FILLER_SECONDS:
            continue
        speech_before = words[first - 1].start if first else -SPEECH_MARGIN_SECONDS
        speech_after = words[stop].start if stop < len(words) else float("inf")
        while first < stop and words[first].start < speech_before + SPEECH_MARGIN_SECONDS:
            first += 1
        while first < stop and words[stop - 1].start > speech_after - SPEECH_MARGIN_SECONDS:
            stop -= 1
        if first < stop and words[stop - 1].start - words[first].start >= MIN_FILLER_SECONDS:
            gap_start = min(_get_spoken_end(words[first - 1]), words[first].start) if first else 0.0
            gap_end = words[stop].start if stop < len(words) else end
            if gap_end - gap_start >= _MIN_SILENCE_SECONDS and any(map(_is_distinctive, tokens[first:stop])):
                yield _mark_gap(words[first:stop], gap_start, gap_end)


def _is_distinctive(token: str) -> bool:
    """Short function words such as `the` and `la` are filler only as part of a phrase."""
    return len(token) > 3 or token in ("you", "bye") or not token.isascii()


def _get_spoken_end(word: Word) -> float:
    return word.start + min(max(word.duration or 0.0, 0.001), _MAX_WORD_SECONDS)


def _mark_gap(words: Sequence[Word], start: float, end: float) -> RecordingGap:
    for word in words:
        word.suspect = True
    return RecordingGap(start, end, no_signal=True)
