"""Settings as the command line spells them."""

_SHORTER = {"n_members": "members"}


def flag(name: str, value: object = None) -> str:
    """The option that gives a setting this value."""
    return "--" + "no-" * (value is False) + _SHORTER.get(name, name).replace("_", "-")
