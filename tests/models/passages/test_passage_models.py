"""The contract of every passage recipe, and agreement of the exported arrays with scikit-learn."""

import json

import numpy as np
import pytest
from msgspec.structs import replace

from airproof.errors import AirproofError
from airproof.models.passages import PassageRecipe, load_passage_model, save_passage_model
from airproof.models.passages.scorers import build_passage_encoder
from airproof.models.text.arrays import SparseMatrix
from airproof.training.passages.classifiers import fit_classifier
from airproof.training.passages.fitting import fit_each_penalty, fit_passage_model
from airproof.training.passages.recipes import list_passage_recipe_names, load_passage_recipe
from airproof.training.passages.representations import fit_inputs

EDGE_CASE_PASSAGES = [[], ["?!"], ["a"], ["свет", "灯", "ضوء"], ["\ud800", "x" * 3000], ["off"] * 500]


@pytest.fixture(scope="module")
def tiny_bert(tmp_path_factory, reference_passages):
    """Return the real architecture with random weights, so that nothing is downloaded."""
    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    directory = tmp_path_factory.mktemp("bert")
    words = sorted({word.lower() for passage in reference_passages for word in passage.words})
    vocabulary = {word: index for index, word in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words])}
    BertTokenizer(vocabulary).save_pretrained(directory)
    torch.manual_seed(0)
    sizes = {"hidden_size": 64, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    BertModel(BertConfig(vocab_size=len(vocabulary), max_position_embeddings=64, **sizes)).save_pretrained(directory)
    return str(directory)


@pytest.mark.parametrize("name", list_passage_recipe_names())
def test_recipe_fits_training_data_and_loaded_scores_are_batch_independent(name, reference_passages, request, tmp_path):
    recipe = replace(load_passage_recipe(name), folds=2, widths=(100, 50), dimensions=30, epochs=100)
    if recipe.representation == "bert":
        recipe = replace(recipe, pretrained=request.getfixturevalue("tiny_bert"))
    model, _ = fit_passage_model(recipe, reference_passages[:60])
    words = [passage.words for passage in reference_passages[:60]]
    assert (
        np.mean(np.array(model.predict_labels(words)) == [passage.label for passage in reference_passages[:60]]) > 0.5
    )

    save_passage_model(model, tmp_path)
    loaded, words = load_passage_model(tmp_path), [*EDGE_CASE_PASSAGES[: 4 if recipe.pretrained else None], *words[:10]]
    np.testing.assert_array_equal(
        [loaded.score_passages([passage])[0] for passage in words], model.score_passages(words)
    )
    assert list(loaded.predict_with_probabilities(words)) == list(model.predict_with_probabilities(words))
    assert all(1 / 6 - 1e-4 <= probability <= 1 for _, probability in loaded.predict_with_probabilities(words))
    assert loaded.predict_labels([]) == []


@pytest.mark.parametrize("class_count", [2, 6])
@pytest.mark.parametrize("representation", ["tfidf", "word2vec"])
@pytest.mark.parametrize("classifier", ["linear-svm", "logistic", "svm", "network", "bayes"])
def test_exported_classifiers_match_scikit_learn(utterances, classifier, representation, class_count, monkeypatch):
    recipe = PassageRecipe(
        representation=representation, classifier=classifier, widths=(20, 10), dimensions=8, epochs=5
    )
    passages = [passage for row, passage in enumerate(utterances[:90]) if row % 6 < class_count]
    arrays, inputs = fit_inputs(recipe, [passage.words for passage in passages])
    targets = np.unique([passage.label for passage in passages], return_inverse=True)[1]
    original = fit_classifier(recipe, inputs, targets, 1.0)
    monkeypatch.setattr("airproof.training.passages.classifiers._MAX_DENSE_CELLS", 200)  # Block-wise Bayes.
    (model,) = fit_each_penalty(recipe, passages)

    held_out = [passage.words for passage in utterances[90:130]]
    encoded, scores = build_passage_encoder(recipe, arrays)(held_out), model.score_passages(held_out)
    encoded = encoded.to_scipy(inputs.shape[1]).toarray() if isinstance(encoded, SparseMatrix) else encoded
    if "svm" in classifier:
        np.testing.assert_allclose(
            scores[:, 1] if class_count == 2 else scores, original.decision_function(encoded), atol=1e-3
        )
    else:
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        expected = original.predict_proba(encoded.astype(float))
        np.testing.assert_allclose(odds / odds.sum(axis=1, keepdims=True), expected, atol=1e-3)


def test_pretrained_vectors_generalise_to_unseen_words(reference_passages, tmp_path):
    lines = ["sale 1 0", "bargain 0.9 0.1", "minister 0 1", "Senator 0.1 0.9"]
    passages = [
        reference_passages[0]._replace(words=[word], label=word, group=str(row))
        for row in range(4)
        for word in ("sale", "minister")
    ]
    for name, header in (("glove.txt", []), ("word2vec.txt", ["4 2"])):
        (tmp_path / name).write_text("\n".join([*header, *lines]) + "\n")
        recipe = PassageRecipe(representation="word2vec", classifier="logistic", pretrained=str(tmp_path / name))
        assert fit_passage_model(recipe, passages).model.predict_labels([["bargain"], ["senator"]]) == [
            "sale",
            "minister",
        ]


def test_missing_pretrained_model_raises_error(reference_passages, tmp_path):
    with pytest.raises(AirproofError, match="cannot load the pretrained model"):
        fit_passage_model(PassageRecipe(representation="bert", pretrained=str(tmp_path)), reference_passages[:12])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 9}, "has format 9"),
        ({"file": "passages-000000000000.npz"}, "damaged"),
        ({"labels": ["on", "off"]}, "damaged"),
        ({"recipe": {"representation": "tfidf"}}, "damaged"),
    ],
)
def test_corrupt_model_is_rejected_on_load(reference_passages, tmp_path, change, message):
    save_passage_model(next(fit_each_penalty(PassageRecipe(), reference_passages[:12])), tmp_path)
    settings = tmp_path / "passages.json"
    settings.write_text(json.dumps(json.loads(settings.read_text()) | change))
    with pytest.raises(AirproofError, match=message):
        load_passage_model(tmp_path)
