import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rumorwatch import api
from rumorwatch.errors import RumorwatchError
from rumorwatch.rejections import Rejections
from rumorwatch.sources.readers.labels import labels_csv
from rumorwatch.sources.source import Label


def read(folder, content, rejections=None):
    (folder / "labels.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    (folder / "events.jsonl").touch()
    return api.open_source(folder, rejections).labels


@pytest.mark.parametrize(
    "text",
    [
        "cascade,label,group\n007,false,g\nb,non-rumor,\n",
        "\ufeffMy labels;;\r\n;;\r\nGroup;CASCADE;Label\r\ng;007;FALSE\r\n;;\r\n;b;Non_Rumour\r\n",
        'note\tcascade\tlabel\tgroup\n"a\nb"\t007\t false \tg\nx\tb\tnon rumor\nx\tc\t\tg\n',
    ],
)
def test_labels_are_read_as_spreadsheets_save_them(tmp_path, text):
    rejections = Rejections()
    assert read(tmp_path, text, rejections) == {"007": Label("false", "g"), "b": Label("non-rumor", None)}
    assert rejections.count == 0


def test_bad_rows_are_named_and_the_rest_is_used(tmp_path, caplog):
    text = "cascade,label\na,maybe\n5.52E+17,true\nb,true\nb,false\nc,true\nc,true\n"
    assert read(tmp_path, text) == {"c": Label("true", None)}
    for message, (line, cause) in zip(caplog.messages, [(2, "'maybe'"), (3, "rounded"), (5, "another")], strict=True):
        assert f"labels.csv:{line}:" in message
        assert cause in message


@pytest.mark.parametrize(
    ("content", "cause"), [("id,class\n1,true\n", "no column `cascade`, `label`"), (b"\xff\xfec\x00", "UTF-8")]
)
def test_an_unreadable_file_names_its_cause(tmp_path, content, cause):
    with pytest.raises(RumorwatchError, match=cause):
        read(tmp_path, content)


names = st.text("='+-@,;\"a1é\n", min_size=1).filter(lambda name: name == name.strip())


@given(st.dictionaries(names, names))
def test_written_labels_hold_no_formula_and_read_back(tmp_path_factory, groups):
    labels = {cascade: Label("true", group) for cascade, group in groups.items()}
    written = labels_csv(labels)
    assert not any(cell[0] in "=+-@" for row in csv.reader(written.decode().splitlines(True)) for cell in row)
    assert read(tmp_path_factory.mktemp("labels"), written) == labels
