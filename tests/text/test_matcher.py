import pytest

from airproof.schemas.watchlists import WatchlistEntry
from airproof.text import phrases
from airproof.text.matcher import Matcher, find_phrase


def find_hits(queries, speech, step=400, station="5FM"):
    """Return each hit as (keyword, matched words, whether it is loose)."""
    words = speech.split()
    matcher = Matcher(queries if isinstance(queries, list) else [queries])
    found = matcher.find_hits(station, words, [step * index for index in range(len(words))])
    return [(hit.keyword, " ".join(words[first : hit.last]), hit.loose) for first, hit in found]


@pytest.mark.parametrize(
    ("query", "recognised"),
    [
        ("Disney", "DISNEY,"),
        ("Disney", "Disney's"),
        ("Disney", "Disney-owned"),
        ("Yeti", "Yeti's"),
        ("Wendy's", "Wendy’s"),
        ("Papa John's", "papa john's"),
        ("www.example.com/radio", "example.com/radio"),
        ("only $19", "only $19.00"),
        ("R99", "R99,00/month"),
        ("4.9% APR", "4.9% APR"),
        ("Win 1,000", "win 1,000."),
        ("Nestlé", "nestle"),
        ("Nestle", "Nestlé"),
        ("Coca-Cola", "coca cola"),
        ("Coca Cola", "Coca-Cola’s"),
        ("McDonald's", "mcdonald's"),
        ("AT&T", "AT&T."),
        ("Canal+", "Canal+"),
        ("5FM", "5fm"),
        ("İş Bankası", "IŞ BANKASI"),
        ("Arçelik", "ARÇELİK'in"),
        ("Turkcell", "Turkcell'den"),
        ("أرامكو", "ارامكو"),
        ("الجزيرة", "الْجَزِيرَه"),
        ("قناة 24", "قناة ٢٤"),
        ("Газпром", "ГАЗПРОМ"),
        ("東京電力", "東京 電力"),
    ],
)
def test_exact_matches(query, recognised):
    assert find_hits(query, f"then {recognised} said") == [(query.casefold(), recognised, False)]


@pytest.mark.parametrize(
    ("query", "recognised"),
    [
        ("5FM", "five f m"),
        ("5FM", "five FM"),
        ("5FM", "5 f. m."),
        ("Five FM", "5FM"),
        ("BMW", "b m w"),
        ("BMW", "B.M.W."),
        ("B M W", "BMW"),
        ("AT&T", "a t and t"),
        ("AT&T", "AT and T"),
        ("a t and t", "AT&T"),
        ("Nedbank", "ned bank"),
        ("Ned Bank", "Nedbank"),
        ("Walmart", "Wal-Mart"),
        ("LinkedIn", "linked in"),
        ("linkedin", "linked in"),
        ("Takealot", "take a lot"),
        ("iPad", "i pad"),
        ("spacex", "space x"),
        ("McDonalds", "McDonald's"),
        ("McDonald's", "mcdonalds"),
        ("Wendy's", "Wendys"),
        ("Wendy's", "Wendy 's"),
        ("Dick's Sporting Goods", "dick sporting goods"),
        ("AAA", "triple A"),
        ("aaa", "triple-a"),
        ("Triple A", "AAA"),
        ("Triple M", "MMM"),
        ("Triple J", "j j j"),
        ("MMM", "Triple M"),
        ("NAACP", "n double a c p"),
        ("NCAA", "NC double A"),
        ("O2", "oh two"),
        ("example.com/radio", "example dot com slash radio"),
        ("example.com/radio", "example .com forward slash radio"),
        ("https://www.example.co.uk/radio/offer", "example dot co dot u k slash radio slash offer"),
        ("my-shop.com/save20", "my dash shop dot com slash save twenty"),
        ("example dot com slash radio", "example.com/radio"),
        ("example.com/radio for 20% off", "example dot com slash radio for twenty percent off"),
        ("Canal+", "canal plus"),
        ("Disney Plus", "Disney+"),
        ("Booking.com", "booking dot com"),
        ("Marks & Spencer", "marks and spencer"),
        ("Pick n Pay", "pick and pay"),
        ("Dr Pepper", "doctor pepper"),
        ("7-Eleven", "seven eleven"),
        ("7-Eleven", "7 11"),
        ("702", "seven oh two"),
        ("94.7", "ninety four point seven"),
        ("20th Century", "twentieth century"),
        ("Century Twenty One", "century 21"),
        ("1-800-555-1234", "one eight hundred five five five one two three four"),
        ("Kanal 7", "kanal yedi"),
        ("Kanal 21", "kanal yirmi bir"),
        ("twenty percent off", "20% off"),
        ("ends 30 November", "ends 30th November"),
        ("France 24", "france vingt-quatre"),
        ("أرامكو", "وأرامكو"),
        ("الجزيرة", "للجزيرة"),
        ("عبدالله", "عبد الله"),
    ],
)
def test_spoken_and_written_forms_match_loosely(query, recognised):
    assert find_hits(query, f"then {recognised} said") == [(query.casefold(), recognised, True)]


@pytest.mark.parametrize(
    ("query", "speech"),
    [
        ("ISA", "this is a test"),
        ("Costa", "it cost a lot"),
        ("Telus", "tell us"),
        ("European", "in europe an election"),
        ("Augusta", "in august a storm"),
        ("Calle", "the call e mail"),
        ("Hans", "Han's book"),
        ("III", "i i i think"),
        ("FID", "r f i d"),
        ("Andre", "and re-engineered"),
        ("U.S.", "tell us more"),
        ("M&S", "ms smith"),
        ("Wendy's", "our next caller is Wendy from Leeds"),
        ("Wendy’s", "Wendy S. from Leeds"),
        ("Triple M", "Mmm, lovely"),
        ("O2", "seven oh two"),
        ("example.com/radio", "example dot com slash podcast"),
        ("example.com/radio", "example dot com"),
        ("Don", "i don't know"),
        ("Disney+", "disney said"),
        ("Disney", "disneyland"),
        ("360", "3.60 a share"),
        ("702", "702,000 homes"),
        ("947", "1,947 homes"),
        ("5% APR", "15.5% APR"),
        ("only $19", "only $19.99"),
        ("Channel 10", "the channel on air"),
        ("كتاب", "مكتبة"),
    ],
)
def test_accidental_joins_do_not_match(query, speech):
    assert find_hits(query, speech) == []


def test_the_parts_of_a_word_are_not_joined_across_a_pause():
    assert find_hits("Nedbank", "ned bank", step=3001) == []


@pytest.mark.parametrize(
    ("query", "speech"), [("Standard Bank", "standard bank"), ("Nedbank", "ned bank"), ("$49", "forty nine dollars")]
)
@pytest.mark.parametrize(
    ("starts", "hit_count"),
    [
        ([60_000, 60_400, 900_000_000, 61_200, 61_600], 1),
        ([60_000, 60_400, 0, 61_200, 61_600], 1),
        ([60_000, 0, 60_800, 61_200, 61_600], 1),
        ([60_000, 900_000_000, 60_800, 61_200, 61_600], 1),
        ([60_000, 60_400, 75_000, 75_400, 61_600], 1),
        ([60_000, 60_400, 75_000, 75_400, 75_800], 0),
    ],
)
def test_phrase_spans_corrupt_timestamp_but_not_pause(query, speech, starts, hit_count):
    words = ["try", *speech.split(), "here", "today"][:5]
    assert len(list(Matcher([query]).find_hits("5FM", words, starts))) == hit_count
    assert len(find_phrase(query, words, starts)) == hit_count


@pytest.mark.parametrize(
    ("speech", "limit"), [("disney", 1), ("standard", 15), ("standard bank", 2), ("standard of", 2), ("$49", 15)]
)
def test_only_an_unfinished_phrase_needs_words_past_a_far_timestamp(speech, limit):
    words = speech.split()
    assert Matcher(["Disney", "Standard Bank", "$49.99"]).get_phrase_limit(words, 0, len(words)) == limit


def test_every_entry_is_its_own_keyword():
    assert [keyword for keyword, _, _ in find_hits(["Clipper", "Clipper Realty", "Realty"], "clipper realty")] == [
        "clipper",
        "clipper realty",
        "realty",
    ]


@pytest.mark.parametrize(("step", "count"), [(10_000, 1), (10_001, 0)])
@pytest.mark.parametrize("speech", ["disney opens on thursday", "thursday it is disney"])
def test_required_terms_are_within_thirty_seconds_either_side(speech, step, count):
    assert find_hits('+"Disney" +"Thursday"', speech, step) == [("disney", "disney", False)] * count


def test_aliases_share_a_keyword_and_a_mention():
    query = '"Walt Disney" OR Disney OR "Disney World"'
    assert find_hits(query, "walt disney built disney world") == [
        ("walt disney", "walt disney", False),
        ("walt disney", "disney world", False),
    ]


def test_exclusion_containing_anchor_excludes_only_its_own_words():
    assert find_hits('apple -"apple pie" -"big apple"', "apple pie at Apple in the big apple") == [
        ("apple", "Apple", False)
    ]


@pytest.mark.parametrize(("step", "count"), [(10_000, 0), (10_001, 1)])
def test_any_other_exclusion_reaches_thirty_seconds(step, count):
    assert len(find_hits("apple -orchard", "apple from the orchard", step)) == count


def test_only_queries_with_other_terms_need_the_whole_span():
    matcher = Matcher(["Disney +Thursday", 'apple -"apple pie"', "Nike"])
    assert [matcher.needs_span(word) for word in ("Disney", "apple", "Nike", "Thursday")] == [True, False, False, False]


def test_an_entry_applies_to_its_stations_and_dates():
    entry = WatchlistEntry("nike", "Nike", "Nike Inc", ("5fm",), since=400, until=1200)
    words, starts = ["nike"] * 4, [0, 400, 800, 1200]
    found = Matcher([entry]).find_hits("5FM", words, starts)
    assert [(first, hit.advertiser) for first, hit in found] == [(1, "Nike Inc"), (2, "Nike Inc")]
    assert find_hits([entry], "nike nike", station="702") == []


def test_the_fingerprint_follows_the_entries_and_not_their_order():
    assert Matcher(["a1", "b1"]).fingerprint == Matcher(["b1", "a1", "a1"]).fingerprint
    assert Matcher(["a1", "b1"]).fingerprint != Matcher(["a1", "b1 +c"]).fingerprint


def test_phrase_search_treats_operators_as_words():
    assert find_phrase("buy one OR two", ["so", "buy", "1", "or", "two"]) == [1]
    assert find_phrase("?!", ["so"]) == []


def test_the_caches_stay_bounded_and_the_hits_the_same(monkeypatch):
    monkeypatch.setattr(phrases, "CACHED_WORDS", 20)
    index = phrases.PhraseIndex(["Nike", "Nike Air"])
    words = [word for number in range(500) for word in ("nike", f"w{number}", f"nike-{number}", "nike", "air")]
    found = [
        index.find_phrases(words, [0] * len(words), position, 0, len(words))
        for position in index.find_candidates(words)
    ]
    assert sum(map(len, found)) == 4 * 500
    assert len(index._word_infos) <= 20
    assert sum(1 + len(state.transitions) for state in index._initial_states.values()) <= 20
