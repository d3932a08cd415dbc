"""Reads the time that a tweet's Snowflake id contains."""

EPOCH_MS = 1_288_834_974_657
# Until November 2010 ids were counted up, and reached eleven digits. The first Snowflake ids have fifteen.
_DIGITS_OF_A_TIMED_ID = range(15, 20)


def has_time(tweet: str) -> bool:
    return tweet.isascii() and tweet.isdecimal() and len(tweet) in _DIGITS_OF_A_TIMED_ID


def posted_ms(tweet: str) -> int:
    """When the tweet was posted, in Unix milliseconds."""
    if not (tweet.isascii() and tweet.isdecimal() and len(tweet) <= 19):
        raise ValueError(f"{tweet!r} is not a tweet id")
    return (int(tweet) >> 22) + EPOCH_MS
