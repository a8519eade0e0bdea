import pytest


def build_srt(*texts):
    return "\n".join(
        f"{index + 1}\n00:00:{index:02},000 --> 00:00:{index + 1:02},000\n{text}\n" for index, text in enumerate(texts)
    )


def test_words_share_their_cue_by_length(read_words):
    words = read_words("1\n00:01:00,000 --> 00:01:04,000\na\nlonger?")
    assert [(w.word, w.start, w.duration, w.approximate) for w in words] == [
        ("a", 60, 0.8, True),
        ("longer?", 60.8, 3.2, True),
    ]


@pytest.mark.parametrize("head", ["WEBVTT\n\n", "\n WEBVTT - news\n\nNOTE not said\n\nintro\n", "1\n", ""])
@pytest.mark.parametrize(
    ("times", "start"),
    [
        ("0.860 --> 2", 0.86),
        ("01:02.5 --> 01:03.5", 62.5),
        ("0:01:02,500-->0:01:03,500", 62.5),
        ("00:01:02:500 --> 00:01:03:500", 62.5),
        ("240:00:00.000 --> 240:00:01.000 align:start", 864_000),
        ("00:00:05.000 --> 00:00:04.000", 5),
    ],
)
def test_timestamp_formats_are_parsed(read_starts, head, times, start):
    assert read_starts(f"{head}{times}\nAcme") == [("Acme", start)]


def test_missing_blank_lines_and_numeric_cue_text(read_text):
    assert read_text(build_srt("born in\n1984", "two\n\nthree").replace("\n\n2\n", "\n2\n")) == "born in 1984 two three"
    assert read_text("WEBVTT\n\n00:01.000 --> 00:02.000\none\n00:02.000 --> 00:03.000\ntwo") == "one two"


def test_spaces_on_the_line_between_cues(read_text):
    assert read_text("WEBVTT\n\n" + build_srt("one", "two").replace("\n\n", "\n  \n"), "  ") == "one two"


@pytest.mark.parametrize(
    ("displayed", "spoken"),
    [
        ("[SPEAKER_01]: Hello", "Hello"),
        (">> ANN LEE: HELLO\n>> THERE", "HELLO THERE"),
        ("- JOHN: I know\n- Speaker 2: yes", "I know yes"),
        ("<v Ann><i>Hello</i> {\\an8}<font color='red'>you</font>", "Hello you"),
        ("♪ la ♪ [music]\n(applause)", "la"),
        ("Marks &amp; Spencer (the shop), AT&T", "Marks & Spencer (the shop), AT&T"),
        ("Nedbank: Make it happen at 10:30", "Nedbank: Make it happen at 10:30"),
        ("BMW: the best", "BMW: the best"),
        ("BMW: THE BEST", "BMW: THE BEST"),
    ],
)
def test_markup_labels_and_sound_descriptions_are_removed(read_text, displayed, spoken):
    assert read_text(build_srt(displayed)) == read_text("WEBVTT\n\n" + build_srt(displayed)) == spoken


def test_names_before_every_cue_are_speakers(read_text):
    assert read_text(build_srt("Ann Lee: one", "Bo: two", "Ann Lee: three")) == "one two three"


def test_rolling_lines_are_read_once(read_text):
    assert read_text(build_srt("a b", "a b\nc", "a b\nc\nd", "c\nd\ne", "c\nd\ne")) == "a b c d e"
    assert read_text(build_srt("buy", "buy Acme", "buy Acme now")) == "buy Acme now"


def test_spoken_repetition_is_kept(read_text):
    assert read_text(build_srt("Acme!", "Acme!", "Acme! It works.")) == "Acme! Acme! Acme! It works."


def test_joined_segments_repeat_a_cue(read_text):
    segment = "WEBVTT\nX-TIMESTAMP-MAP=LOCAL:00:00:00.000,MPEGTS:0\n\n00:01.000 --> 00:02.000\nAcme\n"
    assert read_text(segment, segment) == "Acme"


def test_times_inside_a_cue_are_exact(read_words):
    words = read_words("WEBVTT\n\n00:01.000 --> 00:04.000\none<00:01.500><c> two</c><00:00:03.000> a b")
    assert [(w.start, w.approximate) for w in words] == [(1, False), (1.5, False), (3, True), (3.5, True)]


def test_bad_cue_is_reported_and_the_rest_is_read(read_with_failure):
    text, failure = read_with_failure(
        "\n" + build_srt("one", "two", "three").replace("00:00:01,000 -->", "00:00:0x,000 -->")
    )
    assert text == "one three" and "line 6: " in failure


def test_bad_first_cue_is_reported(read_with_failure):
    text, failure = read_with_failure(build_srt("one", "two").replace("00:00:00,000 -->", "soon -->"))
    assert text == "two" and "line 1: " in failure


@pytest.mark.parametrize(("on", "off"), [("<u>", "</u>"), ('<font color="#00ff00">', "</font>")])
def test_a_line_shown_again_for_each_highlighted_word_counts_once(read_words, on, off):
    texts = ["[Bank] 24 hours", "Bank 24 hours", "Bank 24 [hours]", "[Go] now", "Go [now]", "[Go] now", "Go [now]"]
    cues = [f"{index + 1}\n00:00:0{index},000 --> 00:00:0{index + 1},000\n{text}\n" for index, text in enumerate(texts)]
    words = read_words("\n".join(cues).replace("[", on).replace("]", off))
    assert [(word.word, word.start, word.approximate) for word in words] == [
        *[("Bank", 0, True), ("24", 1.25, True), ("hours", 2, False)],
        *[("Go", 3, False), ("now", 4, False), ("Go", 5, False), ("now", 6, False)],
    ]


def test_empty_cue_is_not_an_error(read_starts):
    assert read_starts("1\n00:00:01,000 --> 00:00:02,000\n\n2\n00:00:02,000 --> 00:00:03,000\nAcme\n") == [("Acme", 2)]


def test_decomposed_accents_move_no_time(read_starts):
    cue = "1\n00:00:01,000 --> 00:00:02,000\n{} now"
    assert read_starts(cue.format("cafe\u0301")) == read_starts(cue.format("café"))


@pytest.mark.parametrize("first", [900_000, 2**33 - 90_000])
def test_joined_hls_segments_follow_their_timestamp_maps(read_starts, first):
    def build_segment(seconds, text):
        clock = (first + 90_000 * seconds) % 2**33
        return f"WEBVTT\nX-TIMESTAMP-MAP=MPEGTS:{clock},LOCAL:00:00:00.000\n\n00:01.000 --> 00:02.000\n{text}\n"

    assert read_starts(build_segment(0, "one"), build_segment(6, "two"), build_segment(12, "three")) == [
        ("one", 1),
        ("two", 7),
        ("three", 13),
    ]


def build_hls(*segments):
    return "".join(f"\nWEBVTT\nX-TIMESTAMP-MAP=MPEGTS:900000,LOCAL:00:00:00.000\n\n{cues}\n" for cues in segments)


def test_hls_gives_a_cue_again_whole_or_clipped_in_the_next_segment(read_text):
    both = "00:04.000 --> 00:08.000\none\n\n00:04.000 --> 00:08.000\ntwo"
    assert (
        read_text(build_hls(both, both, "00:08.000 --> 00:09.000\ntwo", "00:20.000 --> 00:21.000\ntwo"))
        == "one two two"
    )


def test_concatenated_segments_share_speaker_detection(read_text):
    assert (
        read_text(build_hls(*(f"00:0{index}.000 --> 00:0{index}.500\nAnn Lee: word{index}" for index in range(3))))
        == "word0 word1 word2"
    )


def test_japanese_rolling_line_without_inline_timestamps(read_text):
    cues = ["トヨタ<00:00:00.500>の車", "トヨタの車\n今日<00:00:01.500>は", "今日は\n晴れ"]
    assert (
        read_text("WEBVTT\n", *(f"00:0{index}.000 --> 00:0{index + 1}.000\n{cue}\n" for index, cue in enumerate(cues)))
        == "トヨタ の車 今日 は 晴れ"
    )


def test_open_ended_cues_that_grow_by_letters(read_words):
    texts = ["BA", "BANK WI", "BANK WITH AC", "BANK WITH ACME"]
    words = read_words(
        *(f"{index}\n00:00:0{index},000 --> 1193:02:48,000\n{text}\n" for index, text in enumerate(texts, 1))
    )
    assert [(word.word, word.start) for word in words] == [("BANK", 2), ("WITH", 3), ("ACME", 4)]


def test_markup_line_break_separates_words(read_text):
    assert read_text(build_srt("a<br>b<BR />c\\Nd")) == "a b c d"


def build_hls_segment(map_seconds, cue_seconds, text, local="00:00:00.000"):
    times = f"{cue_seconds}.000 --> {cue_seconds + 2}.000"
    return f"WEBVTT\nX-TIMESTAMP-MAP=LOCAL:{local},MPEGTS:{90_000 * map_seconds}\n\n{times}\n{text}\n"


@pytest.mark.parametrize(
    ("maps", "cues", "expected", "warning_count"),
    [
        ([5000, 5006, 10, 5018], [1] * 4, [1, 7, 13, 19], 1),
        ([10, 16, 3622, 3628], [1] * 4, [1, 7, 13, 19], 1),
        ([-12, -6, 0, 6], [1] * 4, [1, 7, 13, 19], 0),
        ([10, 16, 310, 316], [1] * 4, [1, 7, 301, 307], 0),
        ([10, 10, 9000, 9000], [1, 7, 13, 19], [1, 7, 13, 19], 1),
        ([0] * 4, [600_608, 600_614, 600_620, 600_626], [0, 6, 12, 18], 1),
        ([0] * 4, [100, 106, 0, 6], [100, 106, 108, 114], 1),
        ([0] * 4, [1, 7, 2000, 2006], [1, 7, 2000, 2006], 0),
    ],
    ids=["insert", "jump", "negative", "missing", "map only", "days in", "cue times restart", "no captions"],
)
def test_hls_discontinuities(read_starts, caplog, maps, cues, expected, warning_count):
    segments = [build_hls_segment(*times, f"word{index}") for index, times in enumerate(zip(maps, cues, strict=True))]
    assert [start for _, start in read_starts(*segments)] == expected
    assert len(caplog.records) == warning_count


def test_hls_that_starts_days_in_counts_from_its_local_time(read_starts):
    assert read_starts(build_hls_segment(5, 3 * 86_400 + 4, "Acme", local="72:00:00.000")) == [("Acme", 4)]


@pytest.mark.parametrize(
    ("cues", "expected"),
    [
        (["Shop at Acme today."] * 3 + ["Acme."] * 3 + ["Rain."] * 3, "Shop at Acme today. Acme. Rain."),
        (["SHOP AT HARLO MOTORS", "SHOP AT HARLOW MOTORS", "NOW"], "SHOP AT HARLOW MOTORS NOW"),
        (["SHOP AT HARLO", "SHOP AT HARLOW MOTORS"], "SHOP AT HARLOW MOTORS"),
        (["A B\nSHOP AT HARLO", "SHOP AT HARLOW\nC D"], "A B SHOP AT HARLOW C D"),
        (["Two for one at Acme", "Two for one at Bolt"], "Two for one at Acme Two for one at Bolt"),
        (["a b c", "d e f\na b c", "d e f\ng h i", "j\ng h i", "j\nk"], "a b c d e f g h i j k"),
        (["Yes.\nNo.", "Why?\nNo."], "Yes. No. Why? No."),
    ],
    ids=["resent", "corrected", "corrected and grown", "corrected and rolled", "different", "in place", "dialogue"],
)
def test_redisplayed_text_is_read_once(read_text, cues, expected):
    assert read_text(build_srt(*cues)) == expected


@pytest.mark.parametrize(
    ("cues", "expected"),
    [
        (["Brought to you by", "IKEA: The sale.", "ANN: Thanks."], "Brought to you by IKEA: The sale. Thanks."),
        (["Sponsored by\nIKEA: The sale."], "Sponsored by IKEA: The sale."),
        (["Rain later.", "IKEA: The sale."], "Rain later. IKEA: The sale."),
        ([">> KFC: REAL CHICKEN", ">> SPONSORED BY: ACME"], "KFC: REAL CHICKEN SPONSORED BY: ACME"),
        (["ANN: Good day.", "BOB: Hello."], "Good day. Hello."),
        (["NARRATOR: Once more"], "Once more"),
    ],
)
def test_text_before_a_colon_is_removed_only_if_it_names_a_speaker(read_text, cues, expected):
    assert read_text(build_srt(*cues)) == expected
