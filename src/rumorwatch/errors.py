"""What goes wrong for reasons that the user can mend."""


class RumorwatchError(Exception):
    """A failure whose message, one line, names the place and the cause."""
