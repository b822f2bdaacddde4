"""Errors that the command line shows as a message, without a traceback."""


class DpgError(Exception):
    """The job cannot be done; the message says why and what to do."""


class InputError(DpgError, ValueError):
    """A file or argument is unusable; the message names it and the cause."""
