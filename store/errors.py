"""The three ways an operation fails, each with its exit code."""


class ProvError(Exception):
    """Base of every error that prov raises on purpose. The message says what is wrong and how to mend it."""

    exit_code = 2


class RefusedError(ProvError):
    """The evidence or the signature is incomplete or wrong."""

    exit_code = 1


class InputError(ProvError):
    """Bad usage or unreadable input. Nothing was recorded."""

    exit_code = 2


class UnavailableError(ProvError):
    """prov could not look, so this says nothing about the evidence."""

    exit_code = 3
