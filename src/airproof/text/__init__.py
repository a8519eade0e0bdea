"""Text normalisation, query parsing and watchlist matching."""
