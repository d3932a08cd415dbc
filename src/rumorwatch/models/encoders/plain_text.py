"""The encoding for detectors that read text themselves."""

from collections.abc import Sequence


class PlainText:
    """Keeps each post's text as UTF-8, in the place of a vector."""

    identity = "text"
    posts_at_a_time = 8192

    def __init__(self, is_optional: bool = False) -> None:
        self.is_optional = is_optional

    def encode(self, texts: Sequence[str], is_root: Sequence[bool]) -> list[tuple[bytes, bytes]]:
        return [(text.encode(), b"") for text in texts]
