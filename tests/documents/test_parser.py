import time
from datetime import UTC, date, datetime

import frontmatter
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent_memory.documents.parser import Document, Parser, with_metadata
from agent_memory.errors import InvalidInputError, InvalidTypeError

parse = Parser().parse
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=200)


@pytest.mark.parametrize(
    "text",
    [
        "---\nname: Alex\nage: 41\nscore: 0.5\nactive: true\nboss:\n---\nAlex is an architect.\n",
        "---\ntags:\n  - a\n  - b\nhome: {city: Oslo, since: 2020-05-01}\n---\n# Title\n\n---\n\nMore.",
        "---\nnote: |\n  one\n  two\nend: 1\n---\nBody",
        "---\nbase: &base {x: 1}\nmore:\n  <<: *base\n  y: 2\n---\nBody",
        "---   \n标题: 你好\n-----\n正文",
        "\n\n---\nname: Alex\n---",
        "---\n---\nBody",
        "No front matter.\n---\nname: Alex\n---\n",
    ],
)
def test_agrees_with_python_frontmatter(text):
    document = parse(text)
    assert (document.metadata, document.body.strip()) == frontmatter.parse(text)
    assert document.fault is None


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("start", ["", "\ufeff"])
def test_reads_any_line_ending_and_a_byte_order_mark(start, newline):
    text = start + "---\nname: Alex\n---\n\n  Body\n".replace("\n", newline)
    assert parse(text) == Document({"name": "Alex"}, f"{newline}  Body{newline}")


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("title: 1984", "1984"),
        ("title: No", "No"),
        ("tags: work, side project", ["work", "side project"]),
        ("tags: '#work #rust'", ["work", "rust"]),
        ("tags: [2026, on]", ["2026", "on"]),
        ("time: 12:30", "12:30"),
        ("zip: 01234", "01234"),
        ("day: 2026-02-30", "2026-02-30"),
        ("day: 2026-02-03", date(2026, 2, 3)),
        ("2026: a year", "a year"),
    ],
)
def test_values_mean_what_their_writer_meant(field, value):
    assert parse(f"---\n{field}\n---\n").metadata == {field.partition(":")[0]: value}


@pytest.mark.parametrize(
    ("block", "fault"),
    [
        ("a: 1\ncreated: {{date}}", "line 3: a field's name must be text; quote"),
        ("a: Zoë 你好\r\nowner: @alex", "line 3: quote a value that starts with @"),
        ("a:\n\t- b", "line 3: indent with spaces"),
        ("a: 1\nb: 'open\nc: 2\nd: 3", "line 3: found unexpected end of stream"),
        ("a: 1\nb: c: d", "line 3: mapping values are not allowed"),
        ("a: *bold*", "line 2: "),
        ("a: &loop [*loop]", "line 2: *loop refers to no finished anchor"),
        ("a: 1\nb: \x00", "line 3: YAML does not allow the character"),
        ("a: !!python/name:os.getcwd", "line 2: could not determine a constructor"),
        ("a: !!set {x}", "line 2: could not determine a constructor"),
        ("name:Alex", "line 2: a field needs a space after its colon"),
    ],
)
def test_invalid_yaml_is_reported_with_its_line_and_hides_nothing(block, fault):
    text = f"---\n{block}\n---\nBody"
    document = parse(text)
    assert document.fault.startswith(fault)
    assert (document.metadata, document.body) == ({}, text)


def test_unclosed_front_matter_is_a_fault():
    assert parse("---\nname: Alex\nBody").fault == "line 1: the front matter has no closing ---"


@pytest.mark.parametrize(
    "text", ["---\nJust prose.\n---\nMore", "---\n- a\n- b\n---\n", "---\n* `x` y\n---\n"]
)
def test_prose_between_rules_is_body(text):
    assert parse(text) == Document({}, text)


def alias_bomb():
    levels = (f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 30))
    return "a0: &a0 x\n" + "".join(levels)


@pytest.mark.parametrize(
    ("block", "fault"),
    [
        (alias_bomb(), "with its aliases expanded"),
        ("a: " + "[" * 100_000, "nest"),
        ("a:\n" + "- " * 100_000, "nest"),
        ("a0: &a0 x\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 999)), "nested more than"),
        ("a: b\n" * 1_000_000, "larger than"),
    ],
    ids=["aliases", "brackets", "dashes", "alias chain", "size"],
)
def test_oversized_yaml_gets_a_quick_answer(block, fault):
    started = time.process_time()
    assert fault in parse(f"---\n{block}\n---\n").fault
    assert time.process_time() - started < 2


@pytest.mark.parametrize("unit", ["-", " ", "\n", "#\n", "a ", "\n--- x"])
def test_long_runs_take_linear_time(unit):
    started = time.process_time()
    for text in (unit * 500_000, f"---\n{unit * 500_000}", f"---\n{unit * 500_000}x\n---\n"):
        assert parse(text).metadata == {}
    assert time.process_time() - started < 3


YAML_PIECES = [
    *"\n\n\n:-[]{},'\"|>?#\t1a\x85",
    ": ",
    "a: ",
    "  ",
    "- ",
    "&x ",
    "*x",
    "<<: ",
    "tags: ",
    "title: ",
]
YAML_PIECES += [
    "!!int ",
    "!!map ",
    "!!seq ",
    "!!str ",
    "!!timestamp ",
    "!!binary ",
    "=",
    "0x",
    "1e999",
    "\\ud800",
]


@seeded
@given(st.lists(st.sampled_from(YAML_PIECES), max_size=14).map("".join))
def test_never_raises_and_never_hides_the_body(block):
    assert parse(f"---\n{block}\n---\nBody").body.endswith("Body")


TRICKY = [
    "---",
    "...",
    "a\n---\nb",
    "no",
    "null",
    "~",
    "<<",
    "=",
    "1e3",
    "012",
    "12:30",
    "2026-01-01",
    " a",
    "",
]
texts = st.text() | st.sampled_from(TRICKY)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | texts,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(texts, inner, max_size=4),
    max_leaves=8,
)
fields = st.dictionaries(texts | st.sampled_from(["name", "type"]), values, min_size=1, max_size=4)


@seeded
@given(fields, fields, st.text().filter(lambda body: not body.startswith("\ufeff") and "---" not in body))
def test_metadata_round_trips_and_leaves_the_body(first, second, body):
    text = with_metadata(body, first)
    assert parse(text) == Document(first, body)
    assert parse(with_metadata(text, second)) == Document(first | second, body)


def test_dates_round_trip():
    metadata = {"day": date(2026, 3, 1), "moment": datetime(2026, 3, 1, 9, 30, tzinfo=UTC)}
    assert parse(with_metadata("Body", metadata)).metadata == metadata


def test_new_fields_keep_the_writers_comments_and_line_endings():
    text = "---\r\nname:   Alex # short\r\n---\r\nBody"
    expected = "---\r\nname:   Alex # short\r\ntags: [a, b]\r\n---\r\nBody"
    assert with_metadata(text, {"tags": ["a", "b"]}) == expected


@pytest.mark.parametrize("block", ["{a: 1}", "  a: 1"])
def test_fields_are_added_to_a_block_that_lines_cannot_extend(block):
    assert parse(with_metadata(f"---\n{block}\n---\nBody", {"b": 2})) == Document({"a": 1, "b": 2}, "Body")


def circular():
    items = []
    items.append(items)
    return {"items": items}


@pytest.mark.parametrize(
    ("text", "metadata", "error", "message"),
    [
        ("", ["a"], InvalidTypeError, "must be a mapping"),
        ("", {1: "a"}, InvalidTypeError, "a field name"),
        ("", {"a": [{"b": object()}]}, InvalidTypeError, r"metadata\['a'\]\[0\]\['b'\] must be"),
        ("", {"a": "\ud800"}, InvalidInputError, "surrogate"),
        ("", {"a": "x" * 300_000}, InvalidInputError, "larger than"),
        ("", circular(), InvalidInputError, "nested more than"),
        ("---\na: @b\n---\n", {"c": 1}, InvalidInputError, "invalid front matter: line 2"),
    ],
)
def test_bad_metadata_names_its_cause(text, metadata, error, message):
    with pytest.raises(error, match=message):
        with_metadata(text, metadata)
