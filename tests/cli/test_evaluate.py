"""`label` and `evaluate`, which both read reference transcripts."""

import csv
import io
import json
from xml.etree import ElementTree

import pytest

RECOGNISED = "welcome to Disney world and Disney is not so well the Yeti mug is a Yeti thing and yet he left"
SPOKEN = "Welcome to Disney World, and dis nie is not so. Well, the <inaudible> mug is a Yeti thing. And Yeti left."
FILES = ("recordings.csv", "--watchlist", "watchlist.txt")


def write_inputs(directory, timed_words, spoken, watchlist="Disney\nYeti\n"):
    (directory / "a.ctm").write_text("".join(f"a 1 {start} 1.0 {word}\n" for start, word in timed_words))
    (directory / "a.txt").write_text(spoken, encoding="utf-8")
    (directory / "watchlist.txt").write_text(watchlist)
    (directory / "recordings.csv").write_text("path,station,started_at,reference\na.ctm,5FM,2026-01-05T08:00Z,a.txt\n")


def parse_rows(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_labels_come_from_the_reference_and_evaluate_reads_them_back(airproof, tmp_path):
    write_inputs(tmp_path, enumerate(RECOGNISED.split()), SPOKEN.replace("World,", "World, a big place,"))
    labelled = airproof("label", *FILES)
    assert [(row["aired_at"][17:19], row["label"]) for row in csv.DictReader(io.StringIO(labelled.stdout))] == [
        ("02", "true"),
        ("05", "false"),
        ("15", "true"),
    ]
    assert "1 hits in unclear audio" in labelled.stderr
    (tmp_path / "labels.csv").write_text(labelled.stdout)

    overall, station = parse_rows(
        airproof("evaluate", *FILES, "--labels", "labels.csv", "--model", "none", "--format", "jsonl")
    )
    expected = {"found": 1, "kappa": 0, "auc": 0.5, "precision": 2 / 3, "recall": 1, "spoken": 3, "missed": 1}
    assert {name: overall[name] for name in expected} == pytest.approx(expected)
    assert (overall["group"], station["station"]) == ("all", "5FM")


def test_one_class_is_explained(airproof, tmp_path):
    write_inputs(tmp_path, enumerate(RECOGNISED.split()), RECOGNISED)
    result = airproof("evaluate", *FILES, "--model", "none")
    assert "Every label that was found is true" in result.stderr
    assert "nan" not in result.stdout
    (tmp_path / "labels.csv").write_text(airproof("label", *FILES).stdout)
    failure = airproof("evaluate", *FILES, "--labels", "labels.csv", check=False)
    assert (failure.returncode, failure.stdout) == (1, "")
    assert "labels.csv: all 4 labels are true" in failure.stderr


def test_a_labelled_station_with_no_hits_is_named(airproof, tmp_path):
    write_inputs(tmp_path, enumerate(RECOGNISED.split()), SPOKEN)
    labels = "5FM,2026-01-05T08:00:02Z,disney,true\n5 FM,2026-01-05T08:00:05Z,disney,false\n"
    (tmp_path / "labels.csv").write_text("station,aired_at,keyword,label\n" + labels)
    assert "No label has a hit on '5 FM'" in airproof("evaluate", *FILES, "--labels", "labels.csv").stderr


@pytest.mark.parametrize(
    ("spoken", "problem"),
    [("", "a.txt: the reference has no words"), ("other audio " * 80, "transcript of other audio")],
)
def test_a_reference_that_is_not_of_this_audio_gives_no_labels(airproof, tmp_path, spoken, problem):
    write_inputs(tmp_path, enumerate(RECOGNISED.split() * 6), spoken)
    result = airproof("label", *FILES, check=False)
    assert (result.returncode, len(result.stdout.splitlines())) == (1, 1)
    assert problem in result.stderr


def test_term_weighted_value_is_that_of_the_nist_scorer(airproof, tmp_path, shared):
    case = shared / "kws-scoring"
    terms = {kw.get("kwid"): kw.findtext("kwtext") for kw in ElementTree.parse(case / "test5.kwlist.xml").iter("kw")}
    lines = [line.split() for line in (case / "test5.rttm").read_text().splitlines()]
    spoken = {float(line[3]): line[5] for line in lines if line[:2] == ["LEXEME", "FILE01"]}
    recognised = {start: "mumble" if word != "no" else word for start, word in spoken.items()}
    for detected in ElementTree.parse(case / "test5.kwslist.xml").iter("detected_kwlist"):
        for hit in detected.iterfind("kw[@file='FILE01']"):
            recognised |= {
                float(hit.get("tbeg")) + n: word for n, word in enumerate(terms[detected.get("kwid")].split())
            }
    write_inputs(
        tmp_path, recognised.items(), " ".join(spoken.values()), "\n".join(f'"{term}"' for term in terms.values())
    )
    overall = parse_rows(airproof("evaluate", *FILES, "--model", "none", "--format", "jsonl"))[0]
    assert (overall["spoken"], overall["missed"], round(overall["twv"], 4)) == (25, 8, 0.6333)


@pytest.mark.parametrize(
    ("recognised", "keyword", "spoken"),
    [
        ("ΣΤΟ ΚΑΦΕΣ ΤΩΡΑ ΚΑΙ ΜΕΤΑ ΠΑΛΙ ΕΝΑΣ ΚΑΦΕΣ", "καφες", "Στο καφες τώρα, και μετά πάλι ένας σαφής."),
        ("купите Билайн сегодня а потом мы снова Билайн", "билайн", "Купите «Билайн» сегодня! А потом мы снова были"),
        (
            "drink Nestlé daily and then again the Nestlé",
            "nestlé",
            "Drink Nestle\u0301 daily and then again the nest lay",
        ),
        ("今天 去 星巴克 喝 咖啡 然后 我们 星巴克", "星巴克", "今天去星巴克喝咖啡，然后我们想把课。"),
    ],
)
def test_one_transcript_is_labelled_by_captions_in_any_script(airproof, tmp_path, recognised, keyword, spoken):
    write_inputs(tmp_path, enumerate(recognised.split()), "", keyword)
    (tmp_path / "a.srt").write_text(f"1\n00:00:00,000 --> 00:00:09,000\n<i>{spoken}</i>\n", encoding="utf-16")
    options = ("--station", "@FM", "--started-at", "2026-01-05T08:00Z", "--watchlist", "watchlist.txt")
    labelled = airproof("label", "a.ctm", "--reference", "a.srt", *options).stdout
    assert [row["label"] for row in csv.DictReader(io.StringIO(labelled))] == ["true", "false"]


def test_evaluation_needs_no_training_library(airproof, tmp_path):
    write_inputs(tmp_path, enumerate(RECOGNISED.split()), SPOKEN)
    for name in ("sklearn", "scipy", "torch", "gensim", "catboost", "spacy"):
        (tmp_path / f"{name}.py").write_text(f"raise ModuleNotFoundError(name={name!r})")
    assert parse_rows(airproof("evaluate", *FILES, "--format", "jsonl", env={"PYTHONPATH": tmp_path}))[0]["hits"] >= 2
    airproof("report", *FILES, env={"PYTHONPATH": tmp_path})
    assert "Worst mistakes" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_labelled_clips_give_their_own_labels(airproof, tmp_path):
    (tmp_path / "watchlist.txt").write_text("Disney")
    for reason in (0, 1):
        details = {"broadcast_date": f"2019-09-26 15:4{reason}:00", "reject_reason": reason, "keyword": "Disney"}
        details |= {"station_detail": {"station_name": "RSG"}, "words": [{"word": "disney", "actual_time": 2.5}]}
        (tmp_path / f"{reason}.json").write_text(json.dumps({"details": details}))
    arguments = ("0.json", "1.json", "--watchlist", "watchlist.txt", "--timezone", "Africa/Johannesburg")
    assert airproof("label", *arguments).stdout.splitlines()[1:] == [
        "RSG,2019-09-26T13:40:02.500+00:00,disney,true,",
        "RSG,2019-09-26T13:41:02.500+00:00,disney,false,",
    ]
    assert parse_rows(airproof("evaluate", *arguments, "--model", "none", "--format", "jsonl"))[0]["false_share"] == 0.5
