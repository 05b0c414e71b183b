from hypothesis import given, settings
from hypothesis import strategies as st

from agent_memory.documents.passages import MAX_PASSAGE_BYTES, split

PROSE = "A sentence of ordinary length about nothing much. "
FRAGMENTS = ["# One\n", "## Two\n", "```\n", "\n\n", "\r\n", " ", PROSE * 9, "語" * 400, "x" * 1100, "\u2003"]


def texts_of(text):
    return [text[passage.start : passage.end] for passage in split(text)]


@settings(max_examples=100, deadline=None)
@given(st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=5), max_size=20).map("".join))
def test_passages_are_bounded_and_lose_only_white_space(text):
    passages = texts_of(text)
    assert "".join("".join(passages).split()) == "".join(text.split())
    assert all(0 < len(passage.encode()) <= MAX_PASSAGE_BYTES for passage in passages)


def test_sections_start_passages_and_name_the_headings_above():
    text = f"# Guide\n{PROSE * 5}\n## Install\n{PROSE * 30}\n# Other\n{PROSE * 5}"
    assert [(text[start : start + 7], headings) for start, _, headings in split(text)] == [
        ("# Guide", ()),
        ("## Inst", ("Guide",)),
        ("A sente", ("Guide", "Install")),
        ("# Other", ()),
    ]


def test_a_comment_in_a_code_block_is_no_heading():
    text = f"# Script\n{PROSE * 5}\n```sh\n# comment\nls\n```\n# Next\n{PROSE * 16}"
    assert [passage[:6] for passage in texts_of(text)] == ["# Scri", "# Next"]


def test_an_edit_leaves_the_other_sections_passages_alone():
    sections = [f"# Part {number}\n{PROSE * 10}\n" for number in range(5)]
    before = texts_of("".join(sections))
    sections[1] += "One more line.\n"
    assert len(set(texts_of("".join(sections))) - set(before)) == 1
