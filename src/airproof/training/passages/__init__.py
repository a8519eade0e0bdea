"""Fitting, comparing and reporting on the passage models of `models.passages`."""
