"""Documents for people outside the program: proof-of-airing reports, workbooks, CSV and JSON Lines."""
