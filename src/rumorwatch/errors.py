"""What goes wrong for reasons that the user can mend."""


class RumorwatchError(Exception):
    """A failure whose message, one line, names the place and the cause."""


class RumorwatchWarning(UserWarning):
    """A problem that does not stop the job, met by code that has no log."""


def first_line(error: BaseException) -> str:
    """A library's error as one short sentence."""
    return str(error).strip().partition("\n")[0][:300].rstrip(".") + "."
