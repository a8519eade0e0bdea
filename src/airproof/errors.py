"""Errors that a user can correct. Each message is one line that names the cause and its location."""


class AirproofError(Exception):
    """The base class. The command line prints the message with no traceback."""


class InputError(AirproofError):
    """A file, message or value that the user supplied is not valid."""


class ConfigurationError(AirproofError):
    """An option, setting or installation is not valid for the requested operation."""


class NotFoundError(AirproofError):
    """A named run, verdict, campaign, user or topic does not exist."""


class ConflictError(AirproofError):
    """Another user or process changed the target first, or it already exists."""


class ModelError(AirproofError):
    """A model directory cannot be read or written, or a model cannot be trained on the given data."""


class UnavailableError(AirproofError):
    """A server cannot be reached, or refuses the connection. The same operation may succeed later."""


class AirproofWarning(UserWarning):
    """The category in which the Python API issues the warnings that the command line prints."""
