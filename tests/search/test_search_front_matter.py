from hypothesis import example, given, settings
from hypothesis import strategies as st

from agent_memory.documents.parser import Parser
from agent_memory.search import front_matter

names = st.sampled_from(["title", "tags", "speaker", "no", "null", "a_1"])
words = st.sampled_from(
    ["Ann", "a b", "No", "no way", "NULL", "y", "e1", "x - y", "a/b.c", "inf", "7", "07", "-3"]
)
values = words | st.lists(words, max_size=3).map(lambda items: f"[{', '.join(items)}]")
lines = st.builds("{}: {}\n".format, names, values | st.text("aN0 -.,:#[]", max_size=4))


@settings(max_examples=400, deadline=None)
@given(st.lists(lines, max_size=3).map("".join))
@example("title: 12\ntags: 7\nspeaker: [Ann, a b]\n")
def test_the_short_cut_reads_what_the_parser_reads(block):
    text = f"---\n{block}---\n\nbody\n"
    document = Parser().parse(text)
    metadata, start = front_matter.read(text)
    assert (repr(metadata), text[start:]) == (repr(document.metadata), document.body)
