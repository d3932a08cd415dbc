"""The time inside a tweet's id."""

EPOCH_MS = 1_288_834_974_657


def posted_ms(tweet: str) -> int:
    if not (tweet.isascii() and tweet.isdecimal() and len(tweet) <= 19):
        raise ValueError(f"{tweet!r} is not a tweet id")
    return (int(tweet) >> 22) + EPOCH_MS
