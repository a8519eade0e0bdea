"""Readers that convert recogniser output of any supported format to timed words."""
