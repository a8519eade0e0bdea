import numpy as np
import pytest

from airproof.errors import AirproofError
from airproof.models.passages import PassageRecipe
from airproof.models.passages.correction import SpellingCorrector
from airproof.schemas.passages import LabelledPassage, unify_labels
from airproof.training.passages.comparison import PassageEvaluation, evaluate_passage_recipe
from airproof.training.passages.fitting import fit_passage_model, split_folds
from airproof.training.passages.recipes import load_passage_recipe
from airproof.training.passages.representations import fit_dictionary


def create_passage(text, passage_label, reference="", group=""):
    return LabelledPassage(text.split(), passage_label, reference.split(), group)


def test_default_recipe_outperforms_published_recipe_and_is_calibrated(utterances):
    training_passages, held_out = utterances[:480], utterances[480:]
    words, truth = [item.words for item in held_out], np.array([item.label for item in held_out])
    passage_labels, probabilities = zip(
        *fit_passage_model(load_passage_recipe("default"), training_passages).model.predict_with_probabilities(words),
        strict=True,
    )
    published = fit_passage_model(load_passage_recipe("tfidf-svm"), training_passages).model.predict_labels(words)
    assert (truth == passage_labels).mean() > (truth == published).mean() + 0.1
    assert np.mean(probabilities) == pytest.approx((truth == passage_labels).mean(), abs=0.06)


def test_random_passage_labels_do_not_leak_across_folds(utterances):
    passage_labels = np.random.default_rng(0).choice(["a", "b"], 200).tolist()
    shuffled = [
        item._replace(label=passage_label, reference=())
        for item, passage_label in zip(utterances, passage_labels, strict=False)
    ]
    assert (
        evaluate_passage_recipe(PassageRecipe(), shuffled * 2, fold_count=3).metrics["accuracy"] < 0.7
    )  # A leak would give 1.
    model = fit_passage_model(PassageRecipe(), shuffled).model
    assert (
        max(probability for _, probability in model.predict_with_probabilities(item.words for item in utterances[200:]))
        < 0.75
    )


def test_folds_keep_groups_whole_and_are_stratified():
    passages = [create_passage(f"w{row}", "abc"[row // 2 % 3], group=str(row // 2)) for row in range(24)]
    folds = list(split_folds(passages, 4))
    assert sorted(np.concatenate([rows for _, rows in folds])) == list(range(24))
    for training_passages, rows in folds:
        assert not {item.group for item in training_passages} & {passages[row].group for row in rows}
        assert {passages[row].label for row in rows} == set("abc")


def test_tuning_selects_best_penalty(reference_passages):
    recipe = PassageRecipe(representation="tfidf", classifier="svm", inverse_penalties=(1e-6, 10, 1e-7), folds=3)
    assert fit_passage_model(recipe, reference_passages[:125]).model.recipe.inverse_penalties == (10,)


@pytest.mark.parametrize(
    "extra", [[], [create_passage("rain", "weather")], [create_passage("", "advert"), create_passage("buy", "news")]]
)
def test_one_passage_per_class_is_sufficient(extra):
    model, _ = fit_passage_model(
        load_passage_recipe("default"),
        [create_passage("buy now", "advert"), create_passage("police said", "news"), *extra],
    )
    assert model.predict_labels([["now"], ["police"]]) == ["advert", "news"]


def test_non_latin_scripts_are_classified():
    texts = {"今天特价大减价": "广告", "警方今天表示": "新闻", "خصم كبير اليوم": "إعلان"}
    model, _ = fit_passage_model(PassageRecipe(), [create_passage(*pair) for pair in texts.items()])
    assert model.predict_labels([["减价"], ["警方", "表示"], ["الخصم"]]) == ["广告", "新闻", "إعلان"]


@pytest.mark.parametrize(
    ("passages", "message"),
    [
        ([create_passage("a", "news"), create_passage("b", "news")], "two labels or more"),
        ([create_passage("", "news"), create_passage("?", "talk")], "no words"),
        ([create_passage("a", str(row)) for row in range(300)], "300 different labels"),
    ],
)
def test_untrainable_passages_are_rejected(passages, message):
    with pytest.raises(AirproofError, match=message):
        fit_passage_model(PassageRecipe(), passages)


def test_passage_labels_are_unified_across_case():
    passages = [create_passage("a", passage_label) for passage_label in ("news", "News", "News", "ADVERT")]
    assert [item.label for item in unify_labels(passages, known=["advert"])] == ["News", "News", "News", "advert"]


def test_correction_selects_highest_jaccard_similarity():
    correct = SpellingCorrector(["the", "light", "on", "no", "bright"])
    assert correct(["Teh", "ight", "no", "onn", "свет"]) == ["the", "light", "no", "on", "свет"]
    assert SpellingCorrector([])(["ight"]) == ["ight"]


def test_dictionary_contains_only_training_text():
    passages = [create_passage("ight on", "on", "light on"), create_passage("of off off", "off")]
    assert fit_dictionary(passages)["dictionary"].tobytes().split() == [b"off", b"light", b"on"]
    model, _ = fit_passage_model(PassageRecipe(correction=True), passages)
    np.testing.assert_array_equal(model.score_passages([["ligt"]]), model.score_passages([["light"]]))


def test_metrics_match_worked_example():
    passages = [
        create_passage("a b", "x", "a b"),
        create_passage("a c", "x", "a b"),
        create_passage("d", "y", "e f"),
        create_passage("g", "y", "g"),
    ]
    evaluation = PassageEvaluation("small", passages, ["x", "y", "y", "y"], ["x", "x", "y", "y"])
    assert evaluation.metrics == {
        "passages": 4,
        "accuracy": 0.75,
        "macro_f1": round((2 / 3 + 4 / 5) / 2, 4),
        "reference_accuracy": 1.0,
        "word_error_rate": round(3 / 7, 4),
    }
    assert evaluation.metrics_by_label["x"] == (2, 1.0, 0.5, 2 / 3)
    assert evaluation.bands == [(2, 1.0), (0, None), (0, None), (1, 0.0), (0, None), (1, 1.0)]
