"""The errors that users see."""


class InputError(ValueError):
    """Bad data, settings or files. The message names the cause, and the command line prints it alone."""


class UnsupportedError(InputError):
    """A request for which no sound answer exists here. The message says why."""


class DataWarning(UserWarning):
    """The work went on, but something in the data makes the result doubtful or other than expected."""
