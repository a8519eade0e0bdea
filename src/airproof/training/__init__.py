"""Examples, folds, fitting, evaluation and reports."""
