from airproof.models.storage import load_model
from airproof.schemas.messages import Message, Word
from airproof.services.run_storage import store_scan
from airproof.store.database import connect_database
from airproof.store.verdicts import VerdictFilter, read_model_verdicts
from airproof.stream.monitor import Monitor
from airproof.text.matcher import Matcher
from tests.broadcasts import STARTED_AT


def test_a_scan_of_several_hours_replaces_all_that_it_did_not_find_again(db_url):
    engine, seconds = connect_database(db_url), range(0, 7201, 10)
    for get_word in (lambda second: "Disney", lambda second: "Disney" if second % 20 else "other"):
        message = Message("5FM", STARTED_AT, [Word(get_word(second), second) for second in seconds])
        summary = store_scan(engine, Monitor(Matcher(["Disney"]), load_model("none")), [message])
    remaining = [verdict.window.audio_offset for verdict in read_model_verdicts(engine, VerdictFilter())]
    assert (remaining, summary.removed_count) == (list(seconds[1::2]), len(seconds[::2]))
    engine.dispose()
