"""A keyword spotter on PocketSphinx: a small recogniser whose language model is biased towards the watchlist."""
