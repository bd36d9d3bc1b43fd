"""Errors that are the user's to mend. The command line prints them as one line, without a traceback."""


class UserError(Exception):
    """Its message names the cause and, where there is one, the fix."""


def explain(error: BaseException) -> str | None:
    """The message for an error that is no bug of ours, else None."""
    if isinstance(error, UserError):
        return str(error)
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror or str(error)
    from store import StoreError  # slow to load, and by now either loaded or not the cause

    return str(error) if isinstance(error, StoreError) else None
