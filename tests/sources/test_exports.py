import json
import random
import re
from datetime import UTC, datetime

import pytest

from layouts import Read, as_lines, snowflake, tweet, write
from rumorwatch import api
from streams import T0

# Every platform is given this one story: a retweet of a reply, a quote, and an answer to the quote.
STORY = {
    "1": ("1", "post", None, 0),
    "2": ("1", "reply", "1", 10),
    "3": ("1", "retweet", "2", 20),
    "4": ("1", "quote", "2", 30),
    "5": ("1", "reply", "4", 40),
    "6": ("1", "retweet", "5", 50),
    "7": ("7", "post", None, 60),
}


def rfc3339(after):
    return datetime.fromtimestamp(T0 + after, UTC).isoformat().replace("+00:00", ".000Z")


def v2(id, after, conversation=None, **links):
    fields = {"id": str(id), "text": f"{id} &gt; 0", "created_at": rfc3339(after), "author_id": f"u{id}"}
    fields |= {"conversation_id": str(conversation or id), "public_metrics": {"retweet_count": 9}}
    references = [{"type": type, "id": str(target)} for type, target in links.items()]
    return fields | ({"referenced_tweets": references} if links else {})


V2 = [
    v2(1, 0),
    v2(2, 10, 1, replied_to=1),
    v2(3, 20, retweeted=2),
    v2(4, 30, quoted=2),
    v2(5, 40, 4, quoted=7, replied_to=4),
    v2(6, 50, retweeted=5),
    v2(7, 60),
]
USERS = [{"id": f"u{n}", "public_metrics": {"followers_count": n, "following_count": 2 * n}} for n in range(1, 8)]
PAGE = {"data": V2[2:], "includes": {"tweets": V2[:2], "users": USERS}, "meta": {"result_count": 5}}


def flattened(one):
    references = [link | V2[int(link["id"]) - 1] for link in one.get("referenced_tweets", [])]
    return one | {"referenced_tweets": references, "author": USERS[int(one["id"]) - 1]}


@pytest.mark.parametrize(
    "text",
    [
        as_lines([{"meta": {"result_count": 0}}, PAGE]),
        json.dumps(PAGE, indent=2),
        json.dumps([PAGE, PAGE], indent=1),
        re.sub(r'(referenced_|")tweets"', r'\1posts"', json.dumps(PAGE)),
        json.dumps(PAGE | {"includes": {"tweets": V2[:1], "posts": V2[1:2], "users": USERS}}),
        as_lines(flattened(one) for one in reversed(V2)),
        "\r\n\r\n".join(json.dumps({"data": one, "includes": {"users": USERS}, "matching_rules": []}) for one in V2),
    ],
    ids=["pages", "one page", "array", "new names", "mixed names", "flattened", "stream"],
)
def test_x_v2_is_read_in_each_of_its_forms(tmp_path, text):
    read = Read(write(tmp_path, {"export": text}) / "export")
    assert (read.shape, read.rejected) == (STORY, 0)
    quote = read.by_id["4"]
    assert (quote.text, quote.author, quote.followers, quote.followees) == ("4 > 0", "u4", 4, 8)
    assert read.by_id["3"].text is None
    assert read.cascades["4"] == {"4", "5", "6"}


def test_an_included_tweet_does_not_get_the_counts_that_its_author_had_later(tmp_path):
    read = Read(write(tmp_path, {"page.json": PAGE}))
    assert (read.by_id["1"].author, read.by_id["1"].followers) == ("u1", None)


def test_an_edited_tweet_is_one_post_with_its_first_text(tmp_path):
    versions = {"edit_history_tweet_ids": ["1", "2"]}
    page = {"data": [v2(3, 20, retweeted=2), v2(2, 10) | versions], "includes": {"tweets": [v2(1, 0) | versions]}}
    read = Read(write(tmp_path, {"page.json": page}))
    assert read.shape == {"1": ("1", "post", None, 0), "3": ("1", "retweet", "1", 20)}
    assert read.by_id["1"].text == "1 > 0"


def test_x_v2_with_default_fields_takes_times_from_ids_and_makes_no_retweet_a_root(tmp_path):
    page = {"data": [{"id": snowflake(T0 + 5), "text": "hi"}, {"id": snowflake(T0 + 6), "text": "RT @a: hi"}]}
    read = Read(write(tmp_path, {"page.json": page}))
    assert [shape[1:] for shape in read.shape.values()] == [("post", None, 5)]
    assert read.source.report.skipped.total() == 1


def test_x_v1_is_read_with_its_embedded_tweets_notices_and_deletes(tmp_path):
    answer, late = tweet(2, 10, 1), tweet(5, 40, 4, quoted_status_id=7)
    records = [
        {"limit": {"track": 5}},
        tweet(6, 50, retweeted_status=late),
        tweet(3, 20, retweeted_status=answer),
        {"delete": {"status": {"id": 5, "id_str": "5"}, "timestamp_ms": str((T0 + 99) * 1000)}},
        {"statuses": [tweet(4, 30, quoted_status=answer), tweet(7, 60)], "search_metadata": {}},
        tweet(1, 0, extended_tweet={"full_text": "the whole text"}),
    ]
    read = Read(write(tmp_path, {"tweets.jsonl": as_lines(records)}))
    assert (read.shape, read.rejected, read.source.report.skipped.total()) == (STORY, 0, 1)
    assert (read.by_id["1"].text, read.by_id["1"].followers, read.by_id["2"].followers) == ("the whole text", 10, None)
    assert {(event.cascade, event.id) for event in read.events if event.kind == "delete"} == {("1", "5"), ("4", "5")}


def uri(id):
    return f"at://did:plc:{id}/app.bsky.feed.{'repost' if id in (3, 6, 8) else 'post'}/k"


def commit(id, after, operation="create", collection=None, **record):
    fields = {"operation": operation, "collection": collection or uri(id).split("/")[3], "rkey": "k"}
    fields |= {"record": record | {"createdAt": "1999-01-01T00:00:00Z"}} if operation != "delete" else {}
    return {"did": f"did:plc:{id}", "time_us": (T0 + after) * 10**6, "kind": "commit", "commit": fields}


def wrapped(event):
    payload = {"$type": "network.bsky.jetstream.subscribeEvents#commit", "did": event["did"], **event.get("commit", {})}
    return {"$type": "message", "payload": payload | {"time": rfc3339(event["time_us"] // 10**6 - T0)}}


@pytest.mark.parametrize("form", [dict, wrapped, lambda event: {"$type": "message", "payload": event}])
def test_jetstream_events_have_the_servers_time(tmp_path, form):
    to = {id: {"uri": uri(id), "cid": "c"} for id in range(9)}
    events = [
        commit(1, 0, text="hi", embed={"$type": "app.bsky.embed.images", "images": []}),
        commit(2, 10, reply={"root": to[1], "parent": to[1]}),
        commit(2, 10, reply={"root": to[1], "parent": to[1]}),
        commit(3, 20, subject=to[2]),
        commit(4, 30, embed={"record": {"record": to[2]}, "media": {}}),
        commit(5, 40, reply={"root": to[4], "parent": to[4]}),
        commit(6, 50, subject=to[5], via={"uri": "at://unseen"}),
        commit(7, 60, embed={"record": {"uri": "at://did:plc:1/app.bsky.feed.generator/k"}}),
        commit(8, 70, subject=to[2], via=to[3]),
        commit(3, 80, "delete"),
        commit(1, 90, "update", text="edited"),
        commit(9, 90, collection="app.bsky.feed.like", subject=to[1]),
        commit(9, 90, collection="app.bsky.graph.follow", subject="did:plc:1"),
        {"did": "did:plc:9", "time_us": T0 * 10**6, "kind": "identity", "identity": {}},
    ]
    read = Read(write(tmp_path, {"feed.jsonl": as_lines(map(form, events))}))
    story = STORY | {"8": ("1", "retweet", "3", 70)}
    assert read.shape == {
        uri(int(id)): (uri(int(root)), kind, parent and uri(int(parent)), after)
        for id, (root, kind, parent, after) in story.items()
    }
    assert (read.events[-1].kind, read.events[-1].cascade, read.by_id[uri(1)].text) == ("delete", uri(1), "hi")
    found = api.inspect(tmp_path)
    assert vars(found.records) == {"total": len(events), "used": 9, "repaired": 1, "skipped": 4, "rejected": 0}
    assert (found.skipped["likes"], found.skipped["follows"]) == (1, 1)


@pytest.mark.parametrize("seed", range(5))
def test_a_thread_is_linked_across_files_in_any_order_and_at_any_depth(tmp_path, seed):
    rng = random.Random(seed)
    parents, roots = {}, {}
    for id in range(1, 400):
        parents[id] = None if id < 4 else rng.choice([id - 1, id - 1, id - 1, rng.randrange(1, id)])
        roots[id] = roots.get(parents[id], id)
    tweets = [tweet(id, id, parent) for id, parent in parents.items()] + [tweet(901, 0, 902), tweet(902, 0, 901)]
    rng.shuffle(tweets)
    read = Read(write(tmp_path, {f"day{n}.jsonl": as_lines(tweets[n::3]) for n in range(3)}))
    assert {id: int(read.shape[str(id)][0]) for id in roots} == roots


def test_an_empty_file_and_a_cut_line_cost_only_themselves(tmp_path, caplog):
    files = {"a.json": "", "b.jsonl": as_lines(V2) + '{"id": "8", "te', "c.jsonl": as_lines([v2(9, 0) | {"id": ""}])}
    read = Read(write(tmp_path, files))
    assert (read.shape, read.rejected) == (STORY, 2)
    assert "a.json: the file is empty" in caplog.text
    assert "b.jsonl:8: the JSON is cut short" in caplog.text
    assert "c.jsonl:1: " in caplog.text


@pytest.mark.parametrize(
    "page",
    [
        {"data": [v2(1, 0), v2(8, 0) | {"created_at": "soon"}, v2(7, 60)]},
        {"statuses": [tweet(1, 0), tweet(8, 0, created_at="soon"), tweet(7, 60) | {"id": 7.0}], "search_metadata": {}},
    ],
)
def test_a_broken_tweet_does_not_cost_its_page(tmp_path, caplog, page):
    assert list(Read(write(tmp_path, {"page.json": page})).shape) == ["1", "7"]
    assert "page.json:1: tweet 2: " in caplog.text


FIRST, SECOND, THIRD = (snowflake(T0 + after) for after in (0, 600, 900))
VERSIONS = [FIRST, SECOND, THIRD]


@pytest.mark.parametrize(
    "version",
    [
        lambda id, after: v2(id, after) | {"edit_history_tweet_ids": VERSIONS},
        lambda id, after: v2(id, after) | {"edit_history_post_ids": VERSIONS},
        lambda id, after: tweet(id, after, edit_history={"initial_tweet_id": FIRST, "edit_tweet_ids": VERSIONS}),
        lambda id, after: tweet(
            id, after, ext_edit_control={"edit": {"edit_control_initial": {"edit_tweet_ids": VERSIONS}}}
        ),
    ],
    ids=["v2", "v2 with new names", "enterprise v1.1", "standard v1.1"],
)
def test_edits_have_the_first_versions_time_and_the_earliest_text_that_is_there(tmp_path, version):
    records = [version(THIRD, 900) | {"text": "the longest and latest"}, version(SECOND, 600) | {"text": "earlier"}]
    read = Read(write(tmp_path, {"edits.jsonl": as_lines(records)}))
    assert (read.shape, read.by_id[FIRST].text) == ({FIRST: (FIRST, "post", None, 0)}, "earlier")


CARD = {"title": "Dam bursts", "description": "Valley flooded"}
SAID = "look\nDam bursts\nValley flooded"


@pytest.mark.parametrize(
    ("record", "text"),
    [
        (commit(1, 0, text="look", embed={"external": CARD}), SAID),
        (commit(1, 0, text="Dam bursts!", embed={"external": CARD}), "Dam bursts!\nValley flooded"),
        (commit(1, 0, text="", embed={"images": [{"alt": "a"}, {"alt": ""}, {"alt": "b"}]}, tags=["x"]), "a\nb\n#x"),
        (commit(1, 0, text="", embed={"items": [{"alt": "a gallery"}]}), "a gallery"),
        (commit(1, 0, text="", embed={"video": {}, "alt": "a video"}), "a video"),
        (commit(1, 0, text="look", embed={"record": {"record": {"uri": uri(2)}}, "media": {"external": CARD}}), SAID),
        (commit(1, 0, text="odd", embed={"external": 3, "images": {"alt": [None]}, "record": []}, tags=7), "odd"),
        (commit(1, 0, text="", embed={"alt": "x" * 500_000}), "x" * 3999),
        (v2(1, 0) | {"text": "look", "entities": {"urls": [{"url": "u"}, CARD]}}, SAID),
        (v2(1, 0) | {"note_post": {"text": "long"}, "article": {"title": "An article"}}, "long\nAn article"),
        (v2(1, 0) | {"text": "", "attachments": {"media": [{"alt_text": "flattened"}]}}, "flattened"),
        (
            {
                "data": v2(1, 0) | {"text": "look", "attachments": {"media_keys": ["3_1", "3_2"]}},
                "includes": {
                    "media": [{"media_key": "3_0", "alt_text": "other"}, {"media_key": "3_1", "alt_text": "a"}]
                },
            },
            "look\na",
        ),
        (tweet(1, 0, text="look", entities={"urls": [{"unwound": CARD}]}), SAID),
        (
            tweet(1, 0, extended_tweet={"full_text": "so", "extended_entities": {"media": [{"ext_alt_text": "a"}]}}),
            "so\na",
        ),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "",
)
def test_cards_alt_text_and_tags_are_part_of_the_text(tmp_path, record, text):
    assert [event.text for event in Read(write(tmp_path, {"post.jsonl": as_lines([record])})).events] == [text]


def test_a_quote_with_words_also_starts_a_cascade_with_or_without_its_original(tmp_path):
    only_link = v2(6, 50, quoted=1) | {"text": " https://t.co/x "}
    records = [v2(2, 10, quoted=1), v2(3, 20, retweeted=2), v2(4, 30, quoted=3), v2(5, 40, retweeted=4), only_link]
    of_quotes = {"2": {"2", "3", "4"}, "4": {"4", "5"}}
    assert Read(write(tmp_path, {"a.jsonl": as_lines(records * 2)})).cascades == of_quotes | {"1": {"6"}}
    assert vars(api.inspect(tmp_path).records) == {"total": 10, "used": 4, "repaired": 5, "skipped": 1, "rejected": 0}

    read = Read(write(tmp_path, {"b.jsonl": as_lines([v2(1, 0)])}))
    assert read.cascades == of_quotes | {"1": set("123456")}
    assert {score.cascade: score.size for score in api.score(tmp_path)} == {"1": 6, "2": 3, "4": 2}


def test_a_chain_of_quotes_takes_linear_room(tmp_path):
    records = [v2(1, 0), *(v2(id, id, quoted=id - 1) for id in range(2, 501))]
    assert len(Read(write(tmp_path, {"chain.jsonl": as_lines(records)})).events) == 500 + 499 + 498


@pytest.mark.parametrize(
    "records",
    [
        [v2(1, 0), v2(2, 0), {"data": {"user_delete": {"user": {"id": "u1"}, "event_at": rfc3339(9)}}}],
        [tweet(1, 0), tweet(2, 0, user=2), {"user_delete": {"id": 1, "timestamp_ms": str((T0 + 9) * 1000)}}],
    ],
)
def test_the_tweets_of_a_deleted_account_are_deleted(tmp_path, records):
    read = Read(write(tmp_path, {"posts.jsonl": as_lines(records[:2]), "compliance.jsonl": as_lines(records[2:])}))
    assert [(event.id, event.time.timestamp()) for event in read.events if event.kind == "delete"] == [("1", T0 + 9)]
