"""Audio decoding and speech recognition. Every module except the options needs the `audio` extra."""
