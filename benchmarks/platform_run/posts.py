"""Makes ids that look like Bluesky's, and distinct texts out of real posts."""

import numpy as np

ACCOUNTS = 5_000_000
_BASE32 = np.array([ord(letter) for letter in "234567abcdefghijklmnopqrstuvwxyz"], np.uint32)


def _hashed(numbers, salt):
    """SplitMix64's output for each number. Ids are computed from such hashes, so none has to be remembered."""
    mixed = (numbers.astype(np.uint64) * np.uint64(8) + np.uint64(salt)) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = (mixed ^ mixed >> np.uint64(shift)) * np.uint64(factor)
    return mixed ^ mixed >> np.uint64(31)


def _base32(width, *columns):
    """Spells each column's numbers with `width` letters, and joins them into one string for each row."""
    shifts = np.arange(5 * (width - 1), -1, -5, dtype=np.uint64)
    digits = np.hstack([column[:, None] >> shifts & np.uint64(31) for column in columns]).view(np.int64)
    return _BASE32[digits].view(f"U{digits.shape[1]}").ravel().tolist()


def authors_and_ids(numbers, times_us, is_repost):
    """The author and the id of each numbered event. As on Bluesky, an id ends in its time and ten random bits."""
    accounts = (ACCOUNTS * (_hashed(numbers, 1) / 2.0**64) ** 3).astype(np.int64)  # a few accounts post a lot
    authors = ["did:plc:" + name for name in _base32(12, _hashed(accounts, 2), _hashed(accounts, 3))]
    keys = _base32(13, times_us.astype(np.uint64) << np.uint64(10) | _hashed(numbers, 4) >> np.uint64(54))
    return authors, [
        f"at://{author}/app.bsky.feed.{'repost' if reposts else 'post'}/{key}"
        for author, reposts, key in zip(authors, is_repost.tolist(), keys, strict=True)
    ]


class Texts:
    """Joins the start of one real post to a passage from another, so that hardly any two texts are the same.

    `folder` has text files with one post on each line. The lengths follow those in its bluesky.txt.
    """

    def __init__(self, folder):
        files = {file.name: file.read_text("utf-8").splitlines() for file in sorted(folder.glob("*.txt"))}
        if "bluesky.txt" not in files:
            raise SystemExit(f"{folder} has no bluesky.txt")
        self._lengths = np.array([len(post) for post in files["bluesky.txt"] if post])
        posts = [" ".join(words) + " " for lines in files.values() for line in lines if (words := line.split())]
        self._corpus = "".join(posts)
        self._post_starts = np.cumsum([0, *map(len, posts[:-1])])
        self._word_starts = np.cumsum([0, *(len(word) + 1 for word in self._corpus.split())])
        self._word_middles = (self._word_starts[:-1] + self._word_starts[1:]) // 2

    def _nearest_word(self, places):
        return self._word_starts[np.searchsorted(self._word_middles, places)]

    def draw(self, random, count):
        lengths, corpus = random.choice(self._lengths, count), self._corpus
        heads, tails = random.choice(self._post_starts, count), random.choice(self._word_starts[:-1], count)
        head_ends = self._nearest_word(heads + lengths // 2)
        rest = lengths + 1 - (head_ends - heads)
        tail_ends = np.maximum(self._nearest_word(tails + rest), tails + 2) - 1  # without the last word's space
        cuts = zip(heads.tolist(), head_ends.tolist(), tails.tolist(), tail_ends.tolist(), strict=True)
        return [corpus[head:head_end] + corpus[tail:tail_end] for head, head_end, tail, tail_end in cuts]
