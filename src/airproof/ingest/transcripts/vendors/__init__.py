"""One reader for each vendor's JSON: the fields that it decodes, and their conversion to words."""
