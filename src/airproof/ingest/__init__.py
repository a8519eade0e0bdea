"""Readers that convert recogniser output and users' tables to the shared types."""
