"""Explains a stored score, if the console has the model and the events that produced it."""

import msgspec

from rumorwatch.console.intake import decode_score, is_by, stored_events
from rumorwatch.console.store import Store
from rumorwatch.errors import RumorwatchError
from rumorwatch.explain.explain import NoReasons, explain
from rumorwatch.explain.explanation import Explanation
from rumorwatch.models.model import Model
from rumorwatch.sources.source import Source

REPLIES_SHOWN = 6
_SAME_WITHIN = 0.005


class Why(msgspec.Struct):
    """An explanation, a caveat on why there is none, or both if the explanation does not quite match the score."""

    explanation: Explanation | None = None
    caveat: str | None = None


def why(store: Store, model: Model, cascade: str, window: str) -> Why:
    with store.reading() as db:
        row = db.execute("SELECT json FROM scores WHERE cascade = ? AND window = ?", (cascade, window)).fetchone()
        events = stored_events(db, cascade)
    if not row:
        return Why(caveat=f"It has no score at {window}.")
    stored = decode_score(row[0])
    if not is_by(stored, model):
        return Why(
            caveat=f"This score is by the model {stored.model}, and the console has {model.manifest.id}. "
            "To see the reasons, start the console with the workers' --model."
        )
    if not any(event.kind == "post" for event in events):
        return Why(caveat="Its events are not in the store, so the score cannot be explained.")
    try:
        if base_rate := stored.model.partition("@")[2]:
            model = model.adjusted(base_rate=float(base_rate))
        found = explain(Source("the store", {}, lambda: iter([events])), model, cascade, window, REPLIES_SHOWN)
    except NoReasons:
        return Why(caveat=f"The detector {model.manifest.detector} gives no reasons; fused and semantic do.")
    except (RumorwatchError, ValueError) as error:
        return Why(caveat=f"The score cannot be explained: {error}.")
    recomputed = found.score
    if recomputed.size == stored.size and abs(recomputed.risk - stored.risk) <= _SAME_WITHIN:
        return Why(found)
    return Why(
        found,
        f"The stored posts are not quite those that were scored, as after a delete. These are the reasons for a "
        f"risk of {recomputed.risk:.0%} from {recomputed.size:,} posts; "
        f"the score had {stored.risk:.0%} from {stored.size:,}.",
    )
