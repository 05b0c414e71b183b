from datetime import date

import pytest
from search_rig import filler

from agent_memory.errors import InvalidInputError

NOTES = {
    "a": "---\ntype: task\nrank: 1\ntags: [red, big]\ndue: 2024-01-10\nid: 9007199254740993\n---\nnote",
    "b": "---\ntype: idea\nrank: 2.5\ntags: red\ndue: '2024-03-01T08:00:00+02:00'\ndone: true\n---\nnote",
    "c": "---\ntype: tasks\nrank: -3\ntags: []\nowner: {name: Ada}\nid: 9007199254740992\n---\nnote",
    "d": "note without front matter",
}


def test_where(rig):
    rig.put_all(NOTES)
    cases = [
        ({}, "abcd"),
        ({"type": "task"}, "a"),
        ({"type": ["task", "idea"]}, "ab"),
        ({"type": []}, ""),
        ({"type": {"$ne": "task"}}, "bcd"),
        ({"type": {"$nin": {"task", "idea"}}}, "cd"),
        ({"type": {"$gt": "idea", "$lte": "task"}}, "a"),
        ({"rank": 1.0}, "a"),
        ({"rank": True}, ""),
        ({"rank": "1"}, ""),
        ({"rank": {"$gte": -3, "$lt": 2.5}}, "ac"),
        ({"rank": {"$gt": 1}}, "b"),
        ({"rank": {"$lt": -2}}, "c"),
        ({"id": 9007199254740993}, "a"),
        ({"done": True}, "b"),
        ({"tags": "red"}, "ab"),
        ({"tags": {"$all": ["red", "big"]}}, "a"),
        ({"tags": {"$exists": True}}, "abc"),
        ({"due": {"$exists": False}}, "cd"),
        ({"due": "2024-01-10"}, "a"),
        ({"due": {"$gt": date(2024, 2, 1), "$lte": "2024-03-01T06:00:00Z"}}, "b"),
        ({"owner.name": "Ada"}, "c"),
        ({"tags": "red", "type": "idea"}, "b"),
    ]
    assert [(where, "".join(sorted(rig.keys("note", where=where)))) for where, _ in cases] == cases


@pytest.mark.parametrize(
    ("where", "cause"),
    [
        ("type = task", "must be a mapping"),
        ({1: "x"}, "name in where must be str"),
        ({"$or": []}, "names of fields"),
        ({"rank": {}}, "is empty"),
        ({"rank": {"$like": 1}}, "unknown operator"),
        ({"rank": {"$in": "abc"}}, "takes a list"),
        ({"rank": {"$exists": 1}}, "True or False"),
        ({"rank": {"$gt": 1, "$lt": "z"}}, "all numbers"),
        ({"rank": object()}, "not object"),
    ],
)
def test_a_bad_where_is_refused_with_its_cause(rig, where, cause):
    with pytest.raises(InvalidInputError, match=cause):
        rig.search("note", where=where)


def test_a_prefix_matches_whole_segments(rig):
    rig.put_all(dict.fromkeys(["foo", "foo/a", "foo/a/b", "foobar", "foo-x/a"], "note"))
    assert sorted(rig.keys("note", prefix="foo")) == ["foo", "foo/a", "foo/a/b"]
    assert sorted(rig.keys("note", prefix="foo/")) == ["foo/a", "foo/a/b"]


def test_filters_apply_before_the_cut(rig):
    rig.put_all({key: f"popular topic {text}" for key, text in filler(500).items()})
    rig.put("mine/one", "---\nowner: me\n---\nunrelated", at="2020-01-01")
    for options in ({"prefix": "mine"}, {"where": {"owner": "me"}}, {"as_of": "2021-01-01"}):
        assert rig.keys("popular topic", 1, **options) == ["mine/one"]


def test_where_reads_the_front_matter_of_the_time_asked_about(rig):
    first = rig.put("task", "---\nstatus: open\n---\nfix the roof", at="2020-01-01")
    rig.put("task", "---\nstatus: done\n---\nfix the roof", at="2022-01-01")
    rig.put("task", "and the gutter", kind="append")
    assert rig.keys("roof", where={"status": "open"}) == []
    assert rig.keyword_keys("gutter", where={"status": "done"}) == ["task"]
    assert [hit.seq for hit in rig.search("roof", where={"status": "open"}, as_of="2021-01-01")] == [first]
    assert rig.keys("roof", where={"status": "done"}, as_of="2021-01-01") == []
