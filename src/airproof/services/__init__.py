"""The use cases that the command line, the web application and the Python API share."""
