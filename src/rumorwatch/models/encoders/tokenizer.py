"""Turns text into token ids, with Hugging Face's `tokenizers`.

An ordinary install has version 1 of that package, and an install with `transformers` has version 0. Their classes
differ, but both read the same JSON and give the same ids. So we change settings in the JSON.
"""

from collections.abc import Sequence

import msgspec


class Tokenizer:
    def __init__(self, definition: bytes, with_special_tokens: bool) -> None:
        import tokenizers

        loaded = tokenizers.Tokenizer.from_str(definition.decode())
        self._encode = loaded.compile().encode_batch if hasattr(loaded, "compile") else loaded.encode_batch_fast
        self._with_special_tokens = with_special_tokens

    def ids(self, texts: Sequence[str]) -> list[list[int]]:
        return [one.ids for one in self._encode(list(texts), add_special_tokens=self._with_special_tokens)]


def with_settings(definition: bytes, **settings: object) -> bytes:
    """Returns a `tokenizer.json` with some of its top-level fields replaced."""
    return msgspec.json.encode(msgspec.json.decode(definition, type=dict[str, msgspec.Raw]) | settings)
