"""Made-up words for simulated cascades. The classes differ in how replies react, and a little in a root's tone."""

import random

_SYLLABLES = [first + second for first in "bdfghklmnprstvz" for second in "aeiou"]
_THINGS = ["bridge", "hospital", "water supply", "stadium", "railway", "power plant", "harbour", "town hall", "school"]
_FATES = ["is closed", "is on fire", "was sold", "is empty", "flooded", "was raided"]
_TONES = ["Official:", "Breaking:", "EXPOSED:", "Unconfirmed:"]
_REACTIONS = [
    ["Good to know, thanks", "That was about time", "My aunt lives near there", "Interesting read"],
    ["The police have confirmed it", "I can see it from my window", "It is on the evening news too"],
    ["This is fake, I was there an hour ago", "That photo is years old", "The council has denied it"],
    ["Is there a source for this?", "Can anyone confirm?", "Who says so?"],
]
# For each class, the odds of each tone and of each kind of reaction.
_ODDS = {"non-rumor": (6, 1, 1, 1), "true": (2, 4, 1, 2), "false": (2, 1, 4, 2), "unverified": (2, 1, 1, 5)}


def root_text(story: str, label: str, rng: random.Random) -> str:
    """Most of the text is names that belong to the story, so that only the roots of one story are near-duplicates."""
    own = random.Random(story)
    town, county, given, family, paper = ("".join(own.choices(_SYLLABLES, k=4)).title() for _ in range(5))
    (tone,), thing, fate = rng.choices(_TONES, _ODDS[label]), own.choice(_THINGS), own.choice(_FATES)
    return f"{tone} {town} {thing} in {county} {fate}, {given} {family} tells {paper}"


def reply_text(label: str, rng: random.Random) -> str:
    return rng.choice(rng.choices(_REACTIONS, _ODDS[label])[0])
