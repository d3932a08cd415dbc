"""Writes events and scores to the store, and reads them back. Writing one a second time changes nothing."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

import msgspec
from msgspec.structs import replace

from rumorwatch.console import slots
from rumorwatch.console.store import Db, Store, get_meta, invalidate_feedback, set_meta
from rumorwatch.events import Event, Score, as_datetime
from rumorwatch.features.batch import event_times, to_batch
from rumorwatch.features.posts import MAX_CHARACTERS
from rumorwatch.features.ragged import PackedLines
from rumorwatch.models.model import Model
from rumorwatch.replay.report import predicted_class
from rumorwatch.sources.repairs import find_repairs
from rumorwatch.stream.wallclock import wall_clock
from rumorwatch.windows import SECOND, START_OF_TIME, TIMELESS, UNITS

GROWTH_SPAN = UNITS["h"]

_EVENTS_OF = "SELECT content FROM events JOIN slots USING (slot) WHERE cascade = ?"
_encode = msgspec.json.Encoder().encode
decode_event = msgspec.json.Decoder(Event).decode
decode_score = msgspec.json.Decoder(Score).decode


def folded(text: str) -> str:
    """Normalizes a text for case-insensitive search."""
    return unicodedata.normalize("NFKC", text).casefold()


def ensure_cascades(db: Db, ids: Iterable[str]) -> None:
    """Adds a row for each of these cascades that has none yet."""
    now = wall_clock()
    rows = ((name, now) for name in dict.fromkeys(ids))
    db.executemany("INSERT OR IGNORE INTO cascades (id, arrived) VALUES (?, ?)", rows)


def advance(db: Db, now: int) -> None:
    """Moves the stream's clock forward. Events more than an hour old then stop counting towards a cascade's growth."""
    now = max(now, get_meta(db, "now", START_OF_TIME))
    set_meta(db, "now", now)
    aged = Counter(row[0] for row in db.execute("SELECT cascade FROM recent WHERE time <= ?", [now - GROWTH_SPAN]))
    db.executemany("UPDATE cascades SET growth = max(0, growth - ?) WHERE id = ?", [(n, c) for c, n in aged.items()])
    db.execute("DELETE FROM recent WHERE time <= ?", [now - GROWTH_SPAN])


def add_events(store: Store, db: Db, events: Sequence[Event]) -> None:
    """Stores events, applies deletes, and updates the size and growth of their cascades."""
    timed = [(_with_string_ids(event), time) for event, time in zip(events, event_times(events).tolist(), strict=True)]
    since = get_meta(db, "now", START_OF_TIME) - GROWTH_SPAN
    ensure_cascades(db, (str(event.cascade) for event, _ in timed))
    added: Counter[str] = Counter()
    recent = []
    for event, time in timed:
        cascade, key = str(event.cascade), (event.cascade, event.id)
        if event.kind == "delete":
            _delete(db, event, time)
            store.wal_has_erased_text = True
            added[cascade] += 0
            continue
        if db.execute("SELECT 1 FROM deletes WHERE cascade = ? AND id = ?", key).fetchone():
            event = _without_content(event)
        if (stored := stored_event(db, cascade, str(event.id))) is None:
            db.execute("INSERT INTO events VALUES (?, ?, ?)", (*key, slots.put(db, _encode(event))))
            added[cascade] += 1
            if event.kind == "post":
                _index_root(db, event)
            elif since < time != TIMELESS:
                recent.append((time, cascade))
        elif _outranks(event, stored):
            _replace(db, event)
            added[cascade] += 0
    db.executemany("INSERT INTO recent VALUES (?, ?)", recent)
    growth = Counter(cascade for _, cascade in recent)
    db.executemany(
        "UPDATE cascades SET size = size + ?, growth = growth + ?, edits = edits + 1 WHERE id = ?",
        [(count, growth[cascade], cascade) for cascade, count in added.items()],
    )


def _with_string_ids(event: Event) -> Event:
    parent = None if event.parent is None else str(event.parent)
    return replace(event, cascade=str(event.cascade), id=str(event.id), parent=parent)


def _without_content(event: Event) -> Event:
    return Event(cascade=event.cascade, id=event.id, parent=event.parent, kind=event.kind, time=event.time)


def _outranks(copy: Event, stored: Event) -> bool:
    """Whether a duplicate should replace the stored copy of an event, by the rule that repairs a source."""
    if copy == stored:
        return False
    lines = PackedLines.of(b"%b\n%b\n" % (_encode(stored), _encode(copy)))
    return bool(find_repairs(to_batch([stored, copy], with_authors=True).rows, lines).is_repeat[0])


def _delete(db: Db, delete: Event, time: int) -> None:
    db.execute(
        "INSERT INTO deletes VALUES (?, ?, ?) ON CONFLICT (cascade, id) DO UPDATE SET time = min(time, excluded.time)",
        (delete.cascade, delete.id, time),
    )
    if target := stored_event(db, str(delete.cascade), str(delete.id)):
        _replace(db, _without_content(target))


def _replace(db: Db, event: Event) -> None:
    key = (event.cascade, event.id)
    slots.erase(db, "SELECT slot FROM events WHERE cascade = ? AND id = ?", *key)
    db.execute("UPDATE events SET slot = ? WHERE cascade = ? AND id = ?", (slots.put(db, _encode(event)), *key))
    if event.kind == "post":
        _index_root(db, event)


def _index_root(db: Db, root: Event) -> None:
    """Records a root's time and searchable words in its cascade's row."""
    words = folded(f"{(root.text or '')[:MAX_CHARACTERS]}\n{root.author or ''}\n{root.id}")
    slots.erase(db, "SELECT words FROM cascades WHERE id = ?", root.id)
    time, slot = int(event_times([root])[0]), slots.put(db, words.encode())
    db.execute("UPDATE cascades SET root_time = ?, words = ? WHERE id = ?", (time, slot, root.id))


def stored_event(db: Db, cascade: str, id: str) -> Event | None:
    row = db.execute(f"{_EVENTS_OF} AND id = ?", (cascade, id)).fetchone()
    return decode_event(row[0]) if row else None


def stored_events(db: Db, cascade: str) -> list[Event]:
    """Returns a cascade's posts, followed by its deletes."""
    nodes = [decode_event(row[0]) for row in db.execute(_EVENTS_OF, [cascade])]
    deletes = db.execute("SELECT id, time FROM deletes WHERE cascade = ?", [cascade])
    return nodes + [Event(cascade=cascade, id=id, kind="delete", time=as_datetime(at / SECOND)) for id, at in deletes]


def add_scores(db: Db, scores: Sequence[Score], model: Model) -> None:
    """Stores scores, keeping the highest revision of each window.

    Once a cascade has a verdict, only the model that gave a score can revise it.
    """
    if not scores:
        return
    cascades = list(dict.fromkeys(score.cascade for score in scores))
    ensure_cascades(db, cascades)
    unseen = model.manifest.seen.exclude_from(cascades)
    db.executemany(
        """INSERT INTO scores VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (cascade, window) DO UPDATE
        SET (revision, as_of, model, risk, class, seen, json) = (excluded.revision, excluded.as_of, excluded.model,
            excluded.risk, excluded.class, excluded.seen, excluded.json)
        WHERE excluded.revision > revision
            AND (excluded.model = model OR (SELECT label IS NULL FROM cascades WHERE id = excluded.cascade))""",
        [
            (
                *(score.cascade, score.window, score.revision, round(score.as_of.timestamp() * SECOND), score.model),
                *(score.risk, predicted_class(score), is_by(score, model) and score.cascade not in unseen),
                _encode(score),
            )
            for score in scores
        ],
    )
    db.executemany(
        """UPDATE cascades SET (window, risk, class) =
        (SELECT window, risk, class FROM scores WHERE cascade = ?1 ORDER BY as_of DESC LIMIT 1) WHERE id = ?1""",
        [(cascade,) for cascade in cascades],
    )
    db.executemany(
        "INSERT OR IGNORE INTO facts VALUES (?, '')", [(f"window {name}",) for name in {s.window for s in scores}]
    )
    if any(db.execute("SELECT 1 FROM verdicts WHERE cascade = ?", [cascade]).fetchone() for cascade in cascades):
        invalidate_feedback(db)


def is_by(score: Score, model: Model) -> bool:
    """Whether this model gave the score, at any base rate."""
    return score.model.partition("@")[0] == model.manifest.id
