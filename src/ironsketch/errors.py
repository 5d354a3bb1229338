"""The errors that users see."""


class InputError(ValueError):
    """Bad data, settings or files. The message names the cause, and the command line prints it alone.

    Examples:
        >>> try:
        ...     Linf(-1)
        ... except InputError:
        ...     print("refused")
        refused
    """


class UnsupportedError(InputError):
    """A request for which no sound answer exists here. The message says why.

    Examples:
        >>> try:
        ...     error_floor(X, y, L0(1))
        ... except UnsupportedError:
        ...     print("refused")
        refused
    """


class DataWarning(UserWarning):
    """The work went on, but something in the data makes the result doubtful or other than expected.

    Examples:
        >>> import warnings
        >>> warnings.simplefilter("error", DataWarning)  # stop at doubtful data
    """
