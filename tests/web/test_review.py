"""The review queue, spot checks and the record of reviews."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from airproof.schemas.airtime import MINUTE
from airproof.schemas.output import OutputBatch
from airproof.store.output_batches import write_output_batch
from airproof.store.review_queue import ReviewerQueue
from airproof.store.reviews import ReviewConflictError
from airproof.store.verdicts import VerdictFilter, read_verdicts
from airproof.web.parameters import decode_mention


def list_reviews(client, hit):
    return [(review["reviewer"], review["verdict"]) for review in client.call_api(f"verdicts/{hit}").json()["reviews"]]


def test_hits_that_could_fill_a_spot_come_first_and_then_the_newest(desk_per_backend):
    desk, ann = desk_per_backend, desk_per_backend.create_user_client()
    desk.store_coverage("00:00", "23:00")
    booked, same_advert = desk.store_hit("06:30"), desk.store_hit("06:30:20")
    older, sampled, newer = (
        desk.store_hit("10:00", "zest"),
        desk.store_hit("11:00", probability=0.99, sample_bucket=199),
        desk.store_hit("12:00"),
    )
    desk.store_hit("13:00", probability=0.99, sample_bucket=200)
    ann.upload_bookings("A1,Acme Ltd,5FM,Acme,2026-06-01,08:00,09:00,1")
    assert [(hit["id"], hit["why"]) for hit in ann.call_api("queue").json()] == [
        *((booked, "booking"), (same_advert, "booking")),
        *((newer, "doubtful"), (sampled, "spot_check"), (older, "doubtful")),
    ]
    assert "Could settle a booking" in ann.get("/review").text
    order = []
    while hit := ann.get_next_hit():
        order.append(hit)
        ann.submit_form("/review", hit=hit, decision="genuine")
    assert order == [booked, newer, sampled, older, same_advert]  # A hit loses priority once its spot is filled.
    assert ann.call_api("findings").json()["items"][0]["decided_by"] == "reviewer ann"


def test_the_page_marks_the_hit_shades_doubtful_words_and_gives_reasons(desk):
    desk.store_hit("06:30", probability=0.62)
    page = desk.create_user_client().get("/review").text
    assert '<mark><span data-at="0.0">acme</span></mark>' in page
    assert 'class="shade3" title="90% likely to be misheard">mumble' in page
    assert "62%" in page and "It followed “to”." in page


def test_another_models_reasons_are_not_shown(desk):
    verdict = desk.build_verdict("06:30")
    verdict.model = "older"
    desk.store_verdicts([verdict])
    page = desk.create_user_client().get("/review").text
    assert "It followed" not in page and "start the desk with the model older" in page


def test_reviewers_get_different_hits_and_a_stale_decision_is_refused(desk_per_backend):
    desk, ann, bob = desk_per_backend, desk_per_backend.create_user_client(), desk_per_backend.create_user_client("bob")
    older, newer = desk.store_hit("06:00"), desk.store_hit("07:00")
    assert (ann.get_next_hit(), bob.get_next_hit()) == (newer, older)
    desk.store_hit("08:00", station="Gull FM")
    assert ann.get_next_hit() == newer  # Reloading keeps the hit, whatever has aired since.
    bob.submit_form("/review", hit=older, decision="false", station="5FM")
    assert bob.get_next_hit(station="5FM") is None

    desk.now += 6 * MINUTE
    assert bob.get_next_hit(station="5FM") == newer
    bob.submit_form("/review", hit=newer, decision="false")
    refused = ann.submit_form("/review", hit=newer, decision="genuine")
    assert refused.status_code == 409 and "bob has already marked that hit false" in refused.text
    assert list_reviews(ann, newer) == [("bob", "false")]


def test_reviewers_racing_through_the_queue_review_each_hit_once(desk_per_backend):
    desk = desk_per_backend
    desk.store_verdicts([desk.build_verdict(f"06:{minute:02}") for minute in range(24)])

    def review_all_hits(name):
        session, reviewed = ReviewerQueue(desk.engine, name, desk.now, 0), []
        while mention := session.claim_next([]):
            session.record_decision(mention, True)
            reviewed.append(mention)
        return reviewed

    with ThreadPoolExecutor(4) as pool:
        reviewed = [mention for mentions in pool.map(review_all_hits, "abcd") for mention in mentions]
    assert len(reviewed) == len(set(reviewed)) == 24

    def try_review(name):
        try:
            return ReviewerQueue(desk.engine, name, desk.now, 0).record_decision(shared_hit, True) is None
        except ReviewConflictError:
            return False

    shared_hit = decode_mention(desk.store_hit("09:00"))
    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(try_review, "abcd")) == 1


def test_undo_reverts_one_decision_at_a_time_and_keeps_the_history(desk_per_backend):
    desk, ann = desk_per_backend, desk_per_backend.create_user_client()
    third, second, first = (desk.store_hit(time) for time in ("06:00", "07:00", "08:00"))
    ann.submit_form("/review", hit=first, decision="false")
    page = ann.submit_form("/review", hit=second, decision="skip")
    assert ann.get_field(page, "hit") == third
    turn = ann.get_field(page, "turn")
    page = ann.submit_form("/review/undo", turn=turn)
    assert ann.get_field(page, "hit") == second
    assert ann.submit_form("/review/undo", turn=turn).status_code == 409  # The same form twice undoes one decision.
    page = ann.submit_form("/review/undo", turn=ann.get_field(page, "turn"))
    assert (ann.get_field(page, "hit"), ann.get_field(page, "turn")) == (first, None)
    assert list_reviews(ann, first) == [("ann", "false"), ("ann", None)]


def test_undo_keeps_another_users_later_review(desk):
    ann, bob, hit = desk.create_user_client(), desk.create_user_client("bob"), desk.store_hit("06:00")
    turn = ann.get_field(ann.submit_form("/review", hit=hit, decision="false"), "turn")
    path = f"/verdicts/{hit}"
    bob.submit_form(f"{path}/review", decision="genuine", replaces=bob.get_field(bob.get(path), "replaces"))
    assert ann.submit_form("/review/undo", turn=turn).status_code == 409
    assert list_reviews(ann, hit) == [("ann", "false"), ("bob", "genuine")]


def test_a_skipped_hit_is_offered_to_others_and_can_be_restored(desk):
    ann, hit = desk.create_user_client(), desk.store_hit("06:00")
    assert "Bring back 1 skipped hit" in ann.submit_form("/review", hit=ann.get_next_hit(), decision="skip").text
    assert desk.create_user_client("bob").get_next_hit() == hit
    desk.now += 6 * MINUTE
    assert ann.get_next_hit() is None
    assert ann.get_field(ann.submit_form("/review/skipped"), "hit") == hit


def test_a_review_overrides_the_model_and_survives_rescoring(desk_per_backend):
    desk, ann = desk_per_backend, desk_per_backend.create_user_client()
    hit = desk.store_hit("06:00", probability=0.7)
    ann.submit_form("/review", hit=hit, decision="false")
    with desk.engine.begin() as connection:
        connection.exec_driver_sql("DELETE FROM judgements")
    desk.store_hit("06:00", probability=0.75)
    (row,) = read_verdicts(desk.engine, VerdictFilter())
    assert (row["verdict"], row["model_verdict"], row["reviewer"]) == ("false", "genuine", "ann")
    assert row["reviewed_at"] == "2026-06-02T12:00:00.000+00:00"
    assert ann.get_next_hit() is None
    assert [(s["mentions"], s["hits"], s["backlog"]) for s in ann.call_api("stations").json()] == [(0, 1, 0)]


def test_spot_checks_are_blind_and_alone_determine_the_error_rate(desk_per_backend):
    desk, ann = desk_per_backend, desk_per_backend.create_user_client()
    for minute, probability in enumerate([0.97, 0.97, 0.97, 0.97, 0.03]):
        desk.store_hit(f"06:0{minute}", probability=probability, sample_bucket=5)
    page = ann.get("/review")
    assert "A spot check" in page.text and "likely to be genuine" not in page.text
    page = ann.submit_form("/review", hit=ann.get_next_hit(), decision="false")
    ann.submit_form("/review/undo", turn=ann.get_field(page, "turn"))
    for decision in ("genuine", "false", "genuine", "genuine", "genuine"):
        ann.submit_form("/review", hit=ann.get_next_hit(), decision=decision)
    for unsampled in (desk.store_hit("07:00", probability=0.99), desk.store_hit("07:01", sample_bucket=5)):
        ann.submit_form(f"/verdicts/{unsampled}/review", decision="false")
    (measured,) = ann.call_api("accuracy").json()
    assert (measured["checked"], measured["wrongly_accepted"], measured["wrongly_rejected"]) == (5, 1, 1)
    assert [measured[name] for name in ("low", "error_rate", "high")] == pytest.approx([0.1176, 0.4, 0.7693], abs=1e-4)
    assert "40.0%" in ann.get("/accuracy").text


def test_the_database_samples_about_the_configured_share(desk_per_backend):
    desk = desk_per_backend
    with desk.engine.begin() as connection:
        verdicts = [desk.build_verdict(at, probability=0.99) for at in range(5000, 8000)]
        write_output_batch(connection, OutputBatch(verdicts, last_words={"5FM": 8000}))
    assert 15 < desk.context.stations.get_backlog()["5FM"].spot_checks < 120  # 60 expected, give or take 8.


def test_a_label_can_be_corrected_filtered_by_and_reset(desk):
    ann, hit = desk.create_user_client(), desk.store_hit("06:00", label="advert")
    desk.store_hit("05:00", label="news")

    def find_by_label(label):
        return [verdict["id"] for verdict in ann.call_api("verdicts", params={"label": label}).json()["items"]]

    ann.submit_form("/review/label", hit=hit, label="NEWS")
    assert find_by_label("advert") == [] and hit in find_by_label("News")
    ann.submit_form(f"/verdicts/{hit}/label", label="")
    assert find_by_label("advert") == [hit]
