"""What every encoder is given of a post. Stored models and state depend on it."""

import re
import unicodedata

from rumorwatch.features.posts import MAX_CHARACTERS

_LINK = re.compile(r"(?i)https?://[!-~]+")
_MENTION = re.compile(r"@(?<![A-Za-z0-9]@)[\w.-]*\w")


def clean(text: str) -> str:
    """Short links and account names are ids, and so a date in disguise. Only that there was one is kept."""
    text = unicodedata.normalize("NFKC", text)[:MAX_CHARACTERS]
    text = _LINK.sub(" URL ", text) if "://" in text else text
    return " ".join(_MENTION.sub("@", text).split())
