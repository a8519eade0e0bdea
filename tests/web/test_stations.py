from airproof.schemas.coverage import Span
from airproof.schemas.output import OutputBatch
from airproof.store.output_batches import write_output_batch


def test_time_with_no_signal_is_shown_and_is_not_listened_to(desk):
    desk.store_coverage("06:00", "07:00")
    span = Span(
        "5FM", desk.parse_time("07:00"), desk.parse_time("07:15"), True, desk.matcher.fingerprint, no_signal=True
    )
    with desk.engine.begin() as connection:
        write_output_batch(connection, OutputBatch(spans=[span], last_words={"5FM": desk.parse_time("07:00")}))
    ann = desk.create_user_client(role="viewer")
    page = ann.get("/").text
    assert "no signal for 15 min" in page
    [station] = ann.call_api("stations").json()
    assert [[at[11:16] for at in period] for period in station["listened"]] == [["06:00", "07:00"]]
