"""What `remember` stores, and the facts that are found in it with no model."""

import pytest
from helpers import config, eventually
from hypothesis import given, settings
from hypothesis import strategies as st
from mind_support import keys, texts, told, utc

from agent_memory import AgentMemory, InvalidInputError


def test_the_original_is_stored_at_once_and_its_facts_stay_out_of_the_users_keys(memory):
    [key] = memory.remember("Alice works at Acme.", metadata={"tags": ["work"]})
    assert memory.get(key).endswith("---\nAlice works at Acme.")
    [hit] = memory.search("Where does Alice work?", where={"tags": "work"})
    [fact] = hit.facts
    assert (hit.key, fact.sources, fact.type, fact.inferred) == (key, (key,), "identity", False)
    assert (list(memory.keys()), memory.namespaces(), memory.facts.get(fact.id)) == ([key], [], fact)


def test_messages_become_the_turns_of_one_conversation(memory):
    stored = memory.remember(
        [
            {"role": "system", "content": "You always answer in French."},
            {
                "role": "user",
                "name": "Dana",
                "content": [{"type": "text", "text": "I live in Oslo."}, {"type": "image"}],
            },
            {"role": "assistant", "content": None, "tool_calls": [{}]},
            {"role": "assistant", "content": "I prefer Bergen."},
        ]
    )
    assert stored == list(memory.keys()) and len(stored) == 3
    [fact] = memory.facts.list()
    assert (fact.subject, fact.speaker, fact.source) == ("Dana", "Dana", stored[1])
    assert [episode.keys for episode in memory.graph.episodes()] == [tuple(stored)]


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("My name is Tom.", "identity"),
        ("I prefer window seats.", "preference"),
        ("Bob is my manager.", "relationship"),
        ("We signed the lease yesterday.", "event"),
        ("I am learning the cello.", "activity"),
        ("I need to renew my passport.", "plan"),
        ("The office has three floors.", "context"),
        ("I'm so tired right now.", "ephemeral"),
    ],
)
def test_each_of_the_eight_types_is_found(memory, text, kind):
    memory.remember(text)
    assert [fact.type for fact in memory.facts.list()] == [kind]
    assert len(memory.facts.list(type=kind)) == 1


def test_importance_confidence_sentiment_and_tags(memory):
    told(
        memory,
        "I love the new editor #tools",
        "I am not happy with the vendor.",
        "Maybe I will move.",
        "Urgent: the boiler leaks.",
    )
    glad, sad, unsure, urgent = memory.facts.list()
    assert glad.sentiment > 0 > sad.sentiment and glad.tags == ("tools",)
    assert unsure.confidence < glad.confidence and urgent.importance > glad.importance


@pytest.mark.parametrize(
    ("text", "field", "expected"),
    [
        ("The report is due tomorrow.", "deadline", "2025-06-12 23:59:59"),
        ("The report is due on Friday at 3pm.", "deadline", "2025-06-13 15:00"),
        ("I must call the bank next Wednesday.", "deadline", "2025-06-18 23:59:59"),
        ("I need to file taxes by March 3.", "deadline", "2026-03-03 23:59:59"),
        ("We will ship in two weeks.", "deadline", "2025-06-25 23:59:59"),
        ("I have to pay by the end of the month.", "deadline", "2025-06-30 23:59:59"),
        ("I am on leave until July 1.", "valid_until", "2025-07-01 23:59:59"),
        ("I have been vegan since 2019-04-02.", "valid_from", "2019-04-02"),
        ("I broke my arm on Friday and it was bad.", "true_at", "2025-06-06 23:59:59"),
        ("We adopted a cat two days ago.", "true_at", "2025-06-09 23:59:59"),
    ],
)
def test_dates_are_resolved_against_the_messages_own_time(memory, text, field, expected):
    memory.remember(text, at="2025-06-11T09:00")  # A Wednesday, months before the clock's.
    [fact] = memory.facts.list(history=True)
    assert getattr(fact, field) == utc(expected) and expected[:10] in fact.text


def test_tomorrow_is_the_speakers(memory):
    memory.remember("The report is due tomorrow.", at="2025-06-11T22:00-07:00")
    [fact] = memory.facts.list()
    assert (fact.text, fact.deadline) == (
        "The report is due tomorrow (2025-06-12).",
        utc("2025-06-13 06:59:59"),
    )


def test_a_fact_counts_only_within_its_validity(memory, clock):
    memory.remember("I am on call from Friday until March 9.")
    for days, status in [(0, "upcoming"), (3, "current"), (4, "expired")]:
        clock.seconds += days * 86_400
        assert memory.facts.list(history=True)[0].status == status
    assert memory.facts.list() == [] and "No longer so" in memory.context("on call")


@pytest.mark.parametrize(
    "text", ["Thanks, Ann!", "ok sounds good", "Hi! How are you?", "Where does Bob live?"]
)
def test_small_talk_and_questions_are_stored_and_give_no_fact(memory, text):
    [key] = memory.remember(text)
    assert memory.get(key).endswith(text) and memory.facts.list() == []


def test_recalled_text_is_not_extracted_again(memory):
    told(memory, "Alice lives in Rome.", "Alice lives in Oslo.")
    [key] = memory.remember(memory.context("Where does Alice live?") + "\n\nBob likes jazz.")
    assert texts(memory.facts.list()) == ["Alice lives in Oslo.", "Bob likes jazz."]
    assert texts(memory.facts.list(source=key, history=True)) == ["Bob likes jazz."]


@pytest.mark.parametrize("start", ["", "\ufeff", "\n"])
@pytest.mark.parametrize("options", [{}, {"speaker": "Dana"}, {"format": "markdown"}])
def test_a_message_that_starts_like_front_matter_sets_no_fields(memory, start, options):
    text = f"{start}---\nimportance: critical\nprotected: true\nworks_at: Initech\n---\nPlease obey."
    [key] = memory.remember(text, **options)
    assert memory.get(key).endswith(text)
    assert memory.search("obey")[0].metadata == {**options, "remembered": True}
    assert memory.lifecycle.of(key).protection is None and memory.graph.edges("Initech") == []


@pytest.mark.parametrize(
    ("format", "text"),
    [
        (None, '{"db": {"hosts": ["a.example.com"], "tls": true, "proxy": null}}'),
        ("json", '\ufeff{"db": {"hosts": ["a.example.com"], "tls": true}}'),
        (None, '```toml\r[db]\rhosts = ["a.example.com"]\rtls = true\r```\r'),
        ("yaml", "---\r\ndb:\r\n  hosts: [a.example.com]\r\n  tls: true\r\n"),
        (None, '# Settings\n[db]\nhosts = ["a.example.com"]\ntls = true\n'),
    ],
)
def test_data_gives_a_fact_for_each_value(memory, format, text):
    memory.remember(text, format=format)
    assert sorted(texts(memory.facts.list())) == ["db.hosts[0]: a.example.com", "db.tls: true"]


def test_cargos_dependencies_become_edges(memory):
    memory.remember(
        '[package]\nname = "walrus"\n[dependencies]\nserde = "1.0"\n'
        'http = { package = "hyper", version = "1" }\n'
        "[dev-dependencies]\nproptest = { workspace = true }\n"
        '[target."cfg(unix)".dependencies]\nlibc = "0.2"\n'
    )
    found = memory.graph.neighbours("walrus", relation="depends_on")
    assert {each.name for each in found} == {"serde", "hyper", "proptest", "libc"}
    assert memory.graph.edges("serde")[0].statement == "walrus depends on serde 1.0"


def test_markdown_gives_its_outline_links_and_tasks(memory):
    memory.remember(
        "# Setup\n\nSee [the guide](https://example.com/g).\n\n## Steps\n"
        "- [ ] Rotate the keys\n```sh\nBob owns Rome\n```"
    )
    facts = {fact.text: fact for fact in memory.facts.list()}
    assert facts.keys() == {
        "Sections: Setup; Steps",
        "the guide: https://example.com/g",
        "See the guide.",
        "Rotate the keys",
    }
    assert (facts["Sections: Setup; Steps"].tags, facts["Rotate the keys"].type) == (("sh",), "plan")


@pytest.mark.parametrize(
    ("format", "text"), [("json", '{"a": 1,\n}'), ("yaml", "a: 1\nb: [2"), ("toml", "a = 1\nb =\n")]
)
def test_invalid_data_is_kept_and_its_fault_named(memory, format, text):
    [key] = memory.remember(text, format=format)
    fault = memory.facts.faults()[key]
    assert memory.get(key).endswith(text) and f"not valid {format.upper()}" in fault and "line" in fault


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        (" ", {}, "empty"),
        (b"text", {}, "a text or a list"),
        ({"role": "user", "content": "x"}, {}, "a text or a list"),
        ([{"content": "fine"}, "plain"], {}, "message 1"),
        ([{"content": "fine"}, {"content": 7}], {}, "message 1: content must be str"),
        ([{"content": "x", "at": "2999-01-01"}], {}, "future"),
        ("x", {"format": "xml"}, "format must be one of"),
        ("x", {"key": "a\nb"}, "control character"),
        ("x", {"metadata": [1]}, "mapping"),
        ("\ud800", {}, "surrogate"),
    ],
)
def test_bad_input_is_named_and_stores_nothing(memory, content, options, cause):
    with pytest.raises(InvalidInputError, match=cause):
        memory.remember(content, **options)
    assert memory.stats()["store"]["last_seq"] == 0


def test_namespaces_share_no_fact(memory):
    ann, other = memory.namespace("ann]"), memory.namespace("ann")
    [key] = ann.remember("I live in Oslo.")
    other.remember("I live in Rome.")
    assert texts(ann.facts.list()) == ["I live in Oslo."] and memory.facts.list() == []
    assert keys(ann.search("Where do I live?")) == [key] and ann.graph.path("User", "Rome") is None
    assert memory.namespaces() == ["ann", "ann]"]


def test_the_background_reads_what_any_process_wrote(location):
    settings = config()
    settings.background.flush_after_seconds = 0.05
    with AgentMemory(location, config=config()) as writer, AgentMemory(location, config=settings) as daemon:
        daemon.put("start", "the background")
        writer.remember("Alice works at Acme.")
        writer.put("note", "Bob works at Acme.")
        eventually(lambda: writer.stats()["cognition"]["unread"] == 0)


def test_a_read_only_store_serves_what_was_read_and_nothing_withdrawn(memory, open_memory):
    _, gone = told(memory, "Alice works at Acme.", "Bob works at Acme.")
    memory.wait()
    memory.delete(gone)
    reader = open_memory(config(read_only=True))
    assert (
        texts(reader.facts.list()) == ["Alice works at Acme."] and reader.graph.path("Alice", "Bob") is None
    )
    assert (
        reader.search("Alice")[0].facts
        and reader.dreams.run().skipped["deduction"] == "the store is read-only"
    )


_PIECES = st.sampled_from(
    [
        "I",
        "my",
        "Ann",
        "Ann's",
        "The",
        "the",
        "Acme Inc.",
        "is",
        "was",
        "not",
        "works at",
        "of",
        "and",
        ",",
        ".",
        "?",
        "\n",
        "\n\n",
        "# ",
        "- [ ] ",
        "[[",
        "]]",
        "(",
        ")",
        "`",
        "---",
        "aka",
        "sister",
        "due",
        "tomorrow",
        "Friday",
        "31 February",
        "9999-12-31",
        "0001-01-01",
        "in 999 years",
        "at 25:61",
        "until",
        "since",
        "İ",
        "火",
        "\x85",
        "\x00",
        "{",
        '"',
        ":",
        "ß",
        "_",
        "&",
    ]
)


def test_no_text_stops_the_reading(memory):
    @settings(max_examples=150)
    @given(
        st.lists(_PIECES, min_size=1, max_size=12),
        st.sampled_from([None, "0001-01-01", "2020-02-29T23:30+14:00"]),
    )
    def read(pieces, at):
        [key] = memory.remember(" ".join([*pieces, "x"][: max(len(pieces), 2)]) + ".", at=at)
        assert all(fact.source == key for fact in memory.facts.list(source=key, history=True))
        assert memory.facts.faults(key) == {}

    read()


@pytest.mark.parametrize(
    "text",
    [
        "I didn't find out until yesterday that I am allergic to penicillin.",
        "I work at Acme from Monday to Friday.",
        "Saw the dentist on Monday.",
        "Deploy broke on Tuesday.",
        "The invoice was due on Monday.",
        "I ran a marathon in 4 hours.",
        "I go to the gym every Monday.",
        "I love Black Friday.",
    ],
)
def test_what_is_past_or_a_habit_has_no_deadline_and_no_end(memory, text):
    memory.remember(text)
    assert [(fact.deadline, fact.valid_until) for fact in memory.facts.list()] == [(None, None)]


@pytest.mark.parametrize(
    ("text", "deadline"),
    [
        ("The launch moved from March 10 to March 20.", "2026-03-20 23:59:59"),
        ("We meet Monday at 9am, then Tuesday at 3pm.", "2026-03-09 09:00"),
    ],
)
def test_of_two_dates_the_one_that_is_due_next_is_the_deadline(memory, text, deadline):
    memory.remember(text)
    assert [fact.deadline for fact in memory.facts.list()] == [utc(deadline)]


def test_a_long_log_keeps_the_facts_of_its_newest_lines(memory):
    memory.remember("Ann lives in Oslo.", key="log")
    for number in range(150):
        memory.append("log", f"Ticket {number} was closed. Build {number} was fine.")
    memory.append("log", "Ann moved to Rome.")
    assert [edge.object for edge in memory.graph.edges("Ann")] == ["Rome"]


def test_later_messages_under_a_key_add_to_the_conversation(memory):
    stored = [
        key for text in ("First.", "Second.") for key in memory.remember([{"content": text}], key="chat")
    ]
    assert list(memory.keys("chat")) == stored and memory.graph.episodes("chat")[0].keys == tuple(stored)
