"""Features, scorers and the saved model directory."""
