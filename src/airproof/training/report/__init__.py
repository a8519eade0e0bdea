"""A comparison of models on held-out recordings, as one self-contained HTML file."""
