"""Made-up words for simulated cascades. The classes differ in how replies react, and a little in a root's tone."""

import random

_PLACES = ["Northhaven", "Port Ellery", "Marlow Bay", "Tarn Valley", "Old Quarry", "Greyfield", "Lake Orrin"]
_THINGS = ["bridge", "hospital", "water supply", "stadium", "railway", "power plant", "harbour", "town hall", "school"]
_FATES = ["has been closed", "is on fire", "will be sold", "was evacuated", "has flooded", "is being searched"]
_TONES = ["Officials announce:", "Breaking:", "They don't want you to know:", "Unconfirmed:"]
_REACTIONS = [
    ["Good to know, thanks", "That was about time", "My aunt lives near there", "Interesting read"],
    ["The police have confirmed it", "I can see it from my window", "It is on the evening news too"],
    ["This is fake, I was there an hour ago", "That photo is years old", "The council has denied it"],
    ["Is there a source for this?", "Can anyone confirm?", "Who says so?"],
]
# For each class, the odds of each tone and of each kind of reaction.
_ODDS = {"non-rumor": (6, 1, 1, 1), "true": (2, 4, 1, 2), "false": (2, 1, 4, 2), "unverified": (2, 1, 1, 5)}


def root_text(story: str, label: str, rng: random.Random) -> str:
    place, thing, fate = map(random.Random(story).choice, (_PLACES, _THINGS, _FATES))
    return f"{rng.choices(_TONES, _ODDS[label])[0]} the {thing} in {place} {fate}"


def reply_text(label: str, rng: random.Random) -> str:
    return rng.choice(rng.choices(_REACTIONS, _ODDS[label])[0])
