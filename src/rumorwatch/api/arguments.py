"""The sources and models that the functions of the API take."""

from rumorwatch.files import StrPath
from rumorwatch.models.model import Model
from rumorwatch.sources.readers.detect import SourceData, open_source
from rumorwatch.sources.source import Source

SourceLike = Source | SourceData
ModelLike = Model | StrPath | None


def as_source(source: SourceLike, with_labels: bool = True) -> Source:
    return source if isinstance(source, Source) else open_source(source, with_labels=with_labels)
