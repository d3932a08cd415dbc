"""Uses the verdicts in a console's store."""

from pathlib import Path

from rumorwatch.console import comparing, exporting
from rumorwatch.console.comparing import Comparison
from rumorwatch.console.store import open_store
from rumorwatch.files import StrPath
from rumorwatch.models.model import Model
from rumorwatch.sources.convert import write_folder


def reviews_csv(store: StrPath) -> bytes:
    """Returns the verdicts as CSV that is safe to open in a spreadsheet.

    >>> b"cascade" in api.reviews_csv("rumorwatch.reviews.sqlite").splitlines()[0]
    True
    """
    with open_store(Path(store)) as opened, opened.reading() as db:
        return exporting.reviews_csv(db)


def export_reviews(store: StrPath, folder: StrPath, hold_out: float = 0) -> int:
    """Writes the reviewed cascades as a cascade folder, and returns their number.

    `hold_out` is the share of the stories to leave out, so that `compare` can test a new model on them.

    >>> api.export_reviews("rumorwatch.reviews.sqlite", "reviewed") == api.inspect("reviewed").cascades
    True
    """
    with open_store(Path(store)) as opened, opened.reading() as db:
        source = exporting.reviewed_source(db, str(store), hold_out)
        write_folder(source, Path(folder))
    return len(source.labels)


def compare(store: StrPath, model: Model | StrPath) -> Comparison:
    """Compares a new model with the scores that were given live, on reviewed cascades that it has not learned from.

    >>> api.compare("rumorwatch.reviews.sqlite", "default").windows[0].new.window
    '1h'
    """
    with open_store(Path(store)) as opened, opened.reading() as db:
        return comparing.compare(db, str(store), Model.of(model))
