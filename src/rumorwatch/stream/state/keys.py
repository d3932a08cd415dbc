"""The keys of the Faust table. Each starts with the format's version as a byte. This is a stored format.

    4 s                                  the changelog's stamp
    4 r RUN                              a run's record
    4 d RUN / c CASCADE                  a cascade's entry, or the mark of one that has ended
    4 d RUN / c CASCADE e NUMBER         a chunk of its events and posts
    4 d RUN / c CASCADE w NUMBER         a piece of its WL state, if that is large
    4 d RUN / c CASCADE i NUMBER         a piece of its inbox
    4 d RUN / t QUEUE TIME NUMBER        a page of timers

RUN is a run's name, and CASCADE is the 64-bit hash of a cascade's id. Numbers are big-endian, so keys sort by them.
"""

from rumorwatch.errors import RumorwatchError

FORMAT_VERSION = 4
_VERSION = bytes([FORMAT_VERSION])
STAMP, RUNS = _VERSION + b"s", _VERSION + b"r"
JOURNAL = b"["
"""Versions 1 to 3 had JSON arrays as keys."""
KNOWN = (_VERSION, JOURNAL)
EVENTS, WL, INBOX = b"e", b"w", b"i"


def run_key(run: str) -> bytes:
    return RUNS + run.encode()


def data_prefix(run: str) -> bytes:
    return _VERSION + b"d" + run.encode() + b"/"


def cascade_prefix(run: str) -> bytes:
    return data_prefix(run) + b"c"


def timer_prefix(run: str, queue: int) -> bytes:
    return data_prefix(run) + b"t" + bytes([queue])


def unknown_format(key: bytes) -> RumorwatchError:
    return RumorwatchError(
        f"the stored state has format version {int.from_bytes(key[:1])}, and this release reads "
        f"versions up to {FORMAT_VERSION}; upgrade rumorwatch"
    )
