"""Cleans a post's text before an encoder sees it. Stored models and state depend on these rules."""

import re
import unicodedata

from rumorwatch.features.posts import MAX_CHARACTERS

_LINK = re.compile(r"(?i)https?://[!-~]+")
_MENTION = re.compile(r"@(?<![A-Za-z0-9]@)[\w.-]*\w")


def clean(text: str) -> str:
    """Normalises and shortens a text, and replaces its links and mentions by placeholders.

    Short links and account names are ids, from which a detector could learn a post's date.
    """
    text = unicodedata.normalize("NFKC", text)[:MAX_CHARACTERS]
    text = _LINK.sub(" URL ", text) if "://" in text else text
    text = _MENTION.sub("@", text) if "@" in text else text
    # Every space but the plain one is unprintable, so most texts need no splitting.
    return text.strip() if text.isprintable() and "  " not in text else " ".join(text.split())
