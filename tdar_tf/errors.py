"""The errors that a user can mend."""


class InputError(ValueError):
    """A file, setting or request that cannot be used. The message names the cause and the fix."""
