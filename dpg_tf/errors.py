"""Errors that the command line shows as a message, without a traceback."""


class DpgError(Exception):
    """The job cannot be done; the message says why and what to do."""


class InputError(DpgError, ValueError):
    """A file or argument is unusable; the message names it and the cause."""


class WorkerLostError(DpgError):
    """A worker process died before it gave its result."""


def describe_error(error: Exception) -> str:
    """The message for a user, with the file first."""
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    return str(error)
