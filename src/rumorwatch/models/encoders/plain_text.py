"""The encoding for detectors that read text themselves."""

from collections.abc import Sequence

from rumorwatch.features.posts import QUICK_POSTS_AT_A_TIME


class PlainText:
    """Gives each post's text as UTF-8, in the place of its tokens."""

    identity = "text"
    posts_at_a_time = QUICK_POSTS_AT_A_TIME

    def __init__(self, is_optional: bool = False) -> None:
        self.is_optional = is_optional

    def embed(self, texts: Sequence[str], is_root: Sequence[bool]) -> list[tuple[bytes, bytes]]:
        return [(b"", b"")] * len(texts)

    def tokenize(self, texts: Sequence[str], is_root: Sequence[bool]) -> list[bytes]:
        return [text.encode() for text in texts]
