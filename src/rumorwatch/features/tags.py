"""Node tags. A tag is the coarse description of a node from which its WL labels start.

Stored models depend on the codes that are defined here.
"""

from typing import NamedTuple

from rumorwatch.errors import RumorwatchError
from rumorwatch.features.compiled import Array, compiled
from rumorwatch.features.posts import Encoding
from rumorwatch.features.rows import KINDS, UNKNOWN
from rumorwatch.windows import TIMELESS, UNITS

TAGS = ("children", "followees", "followers", "kind", "delay")
CHILDREN, FOLLOWEES, FOLLOWERS, KIND, DELAY = (1 << number for number in range(len(TAGS)))
NEIGHBOURS = ("children", "both")
MAX_ITERATIONS = 4
_MINUTE = UNITS["m"]
_NO_BIN = 255


class Spec(NamedTuple):
    """The features that the engine computes for each window."""

    iterations: int = 2
    tags: int = CHILDREN
    """A bit mask over TAGS."""
    with_parent: bool = False
    """Whether a node's WL neighbours include its parent as well as its children."""
    with_trees: bool = False
    """Whether each window comes with a copy of its tree."""
    encoding: Encoding | None = None
    """If this is given, the engine encodes texts with it, and each window comes with its thread."""

    @property
    def with_texts(self) -> bool:
        return self.encoding is not None


def parse_spec(iterations: int = 2, tag: str = "children", neighbours: str = "children") -> Spec:
    """Builds a spec from a user's options. `tag` is one of TAGS, or several joined with +."""
    names = {name.strip().lower() for name in tag.replace(",", "+").split("+")}
    if not names <= set(TAGS):
        raise RumorwatchError(f"the tag {tag!r} is not one of {', '.join(TAGS)}, nor several joined with +")
    if neighbours not in NEIGHBOURS:
        raise RumorwatchError(f"the neighbours {neighbours!r} are not one of {', '.join(NEIGHBOURS)}")
    if not 0 <= iterations <= MAX_ITERATIONS:
        raise RumorwatchError(f"iterations must be from 0 to {MAX_ITERATIONS}, not {iterations}")
    return Spec(iterations, sum(1 << TAGS.index(name) for name in names), neighbours == "both")


def known_counts(rows: Array) -> int:
    """Returns the bit mask of the tags `followers` and `followees` for which any of these rows has a value."""
    return sum(1 << TAGS.index(name) for name in ("followers", "followees") if (rows[name] != UNKNOWN).any())


def require_counts(spec: Spec, known: int, source: str) -> None:
    """Raises an error if the spec has a tag that needs a count which is not in the mask `known`."""
    if lacking := tag_names(spec.tags & (FOLLOWEES | FOLLOWERS) & ~known):
        raise RumorwatchError(
            f"{source}: no event has a count of {lacking[0]}, which the tag `{lacking[0]}` needs; "
            "use a detector or model with another tag"
        )


def tag_names(tags: int) -> list[str]:
    return [name for number, name in enumerate(TAGS) if tags >> number & 1]


@compiled
def log_bin(count: int) -> int:
    """Returns floor(log2(1 + count))."""
    log2 = 0
    while (count + 1) >> (log2 + 1):
        log2 += 1
    return log2


@compiled
def delay_of(time: int, root_time: int) -> int:
    return TIMELESS if time == TIMELESS else max(0, time - root_time)


@compiled
def tag_code(tags: int, children: int, followees: int, followers: int, kind: int, delay: int) -> int:
    """Packs a node's tag into an integer, with one byte for each of TAGS. The byte of a tag that is not in use is 0."""
    code = log_bin(children) if tags & CHILDREN else 0
    if tags & FOLLOWEES:
        code |= (_NO_BIN if followees == UNKNOWN else 1 + log_bin(followees)) << 8
    if tags & FOLLOWERS:
        code |= (_NO_BIN if followers == UNKNOWN else 1 + log_bin(followers)) << 16
    if tags & KIND:
        code |= (1 + kind) << 24
    if tags & DELAY:
        code |= (_NO_BIN if delay == TIMELESS else 1 + log_bin(delay // _MINUTE)) << 32
    return code


def describe_tag(tags: int, code: int) -> str:
    """Puts a tag code into words, such as `3-6 children, reply`."""
    words = []
    for name in tag_names(tags):
        byte = code >> 8 * TAGS.index(name) & 255
        if name == "kind":
            words.append(KINDS[byte - 1])
            continue
        log2 = byte - (name != "children")
        span = "?" if byte == _NO_BIN else f"{2**log2 - 1}-{2 ** (log2 + 1) - 2}" if log2 else "0"
        words.append(f"{span} {'min' if name == 'delay' else name}")
    return ", ".join(words)
