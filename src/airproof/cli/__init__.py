"""The command line. Each command's module parses options, calls a service and prints the result.

A command imports its service inside its function. Importing every service takes about 0.8 s, which is ten times the
run time of `--help` and twice that of `verdicts`, and some services need optional extras.
"""
