"""Filters a feed by language, keyword and sample. The root decides, so a cascade is sent whole or not at all."""

import re
import unicodedata
from collections.abc import Iterable
from hashlib import blake2b

from rumorwatch.errors import RumorwatchError
from rumorwatch.events import Event

# A letter of a script that puts spaces between words. Thai, Lao, Burmese, Khmer, Chinese, Japanese and Korean do not
# set each word apart, so a keyword may match anywhere in them.
_SPACED_LETTER = r"[^\W\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2e80-\U0003ffff]"


class CascadeFilter:
    """Wants a root that is in the sample, has one of the languages, and has one of the keywords.

    An empty list of languages or of keywords accepts any root.
    """

    def __init__(self, languages: Iterable[str] = (), keywords: Iterable[str] = (), sample: float = 1.0) -> None:
        if not 0 < sample <= 1:
            raise RumorwatchError("the sample must be above 0 and at most 1")
        self._languages = tuple(map(_tag, _listed(languages, "language")))
        for tag in self._languages:
            if not re.fullmatch(r"[a-z]{2,3}-([a-z0-9]{1,8}-)*", tag):
                raise RumorwatchError(f"the language {tag[:-1]!r} must be a tag such as en or pt-BR")
        patterns = list(map(_pattern, _listed(keywords, "keyword")))
        self._keywords = re.compile("|".join(patterns)) if patterns else None
        self._sample = sample
        self.reads_languages = bool(self._languages)

    def wants(self, root: Event, languages: Iterable[str]) -> bool:
        if self._languages and not any(_tag(tag).startswith(self._languages) for tag in languages):
            return False
        return self._is_sampled(str(root.id)) and not (
            self._keywords and not self._keywords.search(_normalized(root.text))
        )

    def wants_unseen(self, root: str) -> bool:
        """Whether the cascade is wanted whatever its root says, so that its events need not wait for the root."""
        return not (self._languages or self._keywords) and self._is_sampled(root)

    def _is_sampled(self, root: str) -> bool:
        """A hash decides, so the sample is the same in every process, and a smaller one is part of a larger one."""
        if self._sample == 1:
            return True
        return int.from_bytes(blake2b(root.encode(), digest_size=8, person=b"sample").digest()) < self._sample * 2**64


def _listed(given: Iterable[str], what: str) -> list[str]:
    """Splits the values of an option at commas."""
    texts = [given] if isinstance(given, str) else list(given)
    items = [item.strip() for text in texts for item in text.split(",") if item.strip()]
    if texts and not items:
        raise RumorwatchError(f"the {what} is empty")
    return items


def _tag(language: str) -> str:
    """Ends the tag with a dash, so that `en` is a prefix of `en-US` but not of `enm`."""
    return language.lower().replace("_", "-") + "-"


def _normalized(text: str | None) -> str:
    return unicodedata.normalize("NFKC", text or "").casefold().replace("\u2019", "'")


def _pattern(keyword: str) -> str:
    plain = _normalized(keyword)
    before = f"(?<!{_SPACED_LETTER})" if re.match(_SPACED_LETTER, plain[0]) else ""
    after = f"(?!{_SPACED_LETTER})" if re.match(_SPACED_LETTER, plain[-1]) else ""
    return before + r"\s+".join(map(re.escape, plain.split())) + after
