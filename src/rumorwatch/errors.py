"""The error and the warning for problems that the user can fix."""


class RumorwatchError(Exception):
    """A failure that the user can fix, such as a missing file, an invalid option or an unreachable broker.

    The message is one line that names the place and the cause. The command line prints it without a traceback. A single
    bad record does not raise this error: it is counted in `Rejections`, and the job goes on.
    """


class RumorwatchWarning(UserWarning):
    """A problem that does not stop the job, such as a cache folder that cannot be written.

    It is issued through the `warnings` module, so the usual filters apply to it.
    """


def first_line(error: BaseException) -> str:
    """Shortens a library's error message to its first line, as one sentence."""
    return str(error).strip().partition("\n")[0][:300].rstrip(".") + "."
