"""Detect keywords and topics by similarity to recorded examples, after Abusulaiman and Alhanjouri (2017)."""

from airproof.audio.examples.enrolment import load_examples

__all__ = ["load_examples"]
