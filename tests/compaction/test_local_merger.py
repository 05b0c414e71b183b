import random
import time

import pytest
from merge_support import GO, GO_TO_RUST, RUST, versions

from agent_memory.compaction.compactor import SemanticCompactor
from agent_memory.compaction.config import CompactionConfig
from agent_memory.documents.parser import Parser


def merged(history):
    return SemanticCompactor(provider="local").merge("key", history).text


def record(*entries):
    """The lines that a merge adds below its title."""
    text = merged(versions(*entries))
    assert text.startswith(entries[-1][1])
    return text.removeprefix(entries[-1][1]).strip().splitlines()[1:]


def test_rust_is_current_and_go_was_earlier():
    assert merged(GO_TO_RUST) == (
        "Alex prefers Rust.\n"
        "\n"
        "> **Earlier versions**, no longer current (the text above is as of 2026-03-01):\n"
        "> - Until 2026-03-01 (from 2025-01-10): Alex prefers Go.\n"
        "\n"
    )


def test_a_history_that_only_grew_is_its_newest_text():
    assert (
        merged(versions(("2025-01-01", GO), ("2025-02-01", f"{GO} Alex has a cat.")))
        == f"{GO} Alex has a cat."
    )


def test_only_the_changed_sentence_item_and_code_line_are_recorded():
    page = "# Setup\nWe ship weekly. We host on {}.\n\n- lint\n- {}\n\n```sh\nmake\n{}\n```\n"
    old, new = page.format("Heroku", "nose", "pip install ."), page.format("Fly", "pytest", "uv sync")
    assert record(("2025-01-01", old), ("2025-06-01", new)) == [
        "> - Until 2025-06-01 (from 2025-01-01), in Setup: We host on Heroku. nose; `pip install .`"
    ]


def test_rewrapping_and_reordering_are_not_changes():
    sentence = "The nightly job copies every table to the archive bucket and then{}checks each copy."
    old, new = f"{sentence.format(' ')}\n\n- a\n- b", "* b\n* a\n\n" + sentence.format("\n")
    assert record(("2025-01-01", old), ("2025-06-01", new)) == []


def test_a_value_that_came_back_is_recorded_once_with_both_periods():
    cities = [
        (f"{2020 + n}-01-01", f"City: {city}") for n, city in enumerate(["Oslo", "Rome", "Oslo", "Lima"])
    ]
    assert record(*cities) == [
        "> - Until 2023-01-01 (from 2022-01-01, also 2020-01-01 to 2021-01-01): City: Oslo",
        "> - Until 2022-01-01 (from 2021-01-01): City: Rome",
    ]


def test_a_backdated_put_is_earlier_although_written_last():
    assert merged(versions(("2026-03-01", RUST), ("2025-01-10", GO))) == merged(GO_TO_RUST)


def test_appends_stay_current_until_a_put_replaces_them():
    entries = [("2025-01-01", GO), ("2025-02-01", "Alex has a cat.", "append")]
    assert merged(versions(*entries)) == f"{GO}\nAlex has a cat."
    assert record(*entries, ("2025-03-01", GO)) == ["> - Until 2025-03-01 (from 2025-02-01): Alex has a cat."]


def test_the_newest_front_matter_stands_and_old_fields_are_recorded():
    page = "---\nname: Alex\nrole: {}\n---\nBody"
    text = merged(versions(("2025-01-01", page.format("intern")), ("2026-01-01", page.format("lead"))))
    assert Parser().parse(text).metadata == {"name": "Alex", "role": "lead"}
    assert "in front matter: role: intern" in text


def test_the_record_stays_outside_an_unclosed_code_fence():
    assert merged(versions(("2025-01-01", GO), ("2026-01-01", "```\ncode"))).startswith(
        "```\ncode\n```\n\n> "
    )


def test_a_summary_that_is_put_back_is_not_recorded_again():
    summary = merged(GO_TO_RUST)
    assert merged(versions(("2025-01-10", GO), ("2026-03-01", RUST), ("2026-04-01", summary))) == summary


def test_random_edits_keep_the_newest_text_and_every_value():
    rng = random.Random(1)
    for _ in range(30):
        values, entries = [f"v{n}x" for n in range(8)], []
        for year in range(2000, 2020):
            values[rng.randrange(8)] = f"v{rng.randrange(10**6)}x"
            entries.append(
                (f"{year}-01-01", "".join(f"- Setting {n} is {v}\n" for n, v in enumerate(values)))
            )
        text = merged(versions(*entries))
        assert text.startswith(entries[-1][1])
        assert all(text.count(line[2:]) == 1 for _, page in entries for line in page.splitlines())


def test_older_statements_are_cut_down_to_their_gist():
    history = versions(
        (
            "2020-01-01",
            "The team would rather deploy by hand, as Priya showed on https://example.com/x with `make 42`.",
        ),
        ("2021-01-01", "Host: Enrico de Nicola"),
        ("2022-01-01", "The team drinks green tea."),
        ("2023-01-01", "Host: Ada. The team drinks black coffee."),
        ("2024-01-01", "Host: Ada. The team drinks water."),
    )
    text = (
        SemanticCompactor(provider="local").merge("key", history, CompactionConfig(full_record_chars=10)).text
    )
    assert text.splitlines()[3:-1] == [
        "> - Until 2024-01-01 (from 2023-01-01): The team drinks black coffee.",
        "> - Until 2023-01-01, in brief: green tea",
        "> - Until 2022-01-01, in brief: Enrico de Nicola",
        "> - Until 2021-01-01, in brief: Priya; https://example.com/x; `make 42`",
    ]


def test_a_long_record_drops_its_oldest_lines_and_says_so():
    text = merged(versions(*((f"{year}-01-01", f"Count: {year}") for year in range(1000, 5000))))
    assert len(text) < 66 * 1024
    assert "Count: 4998" in text
    assert "1000" not in text
    assert text.endswith("> - Older changes are in this key's history.\n\n")


def test_a_present_over_the_size_limit_is_not_merged():
    half = "x" * (8 * 1024 * 1024)
    history = versions(("2025-01-01", half), ("2025-01-02", half, "append"))
    assert SemanticCompactor(provider="local").merge("key", history) is None


@pytest.mark.parametrize(
    "entries",
    [
        lambda size: [("2025-01-01", f"Fact {n}.") for n in range(size)],
        lambda size: [("2025-01-01", f"Fact {n}.", "append") for n in range(size)],
        lambda size: [("2025-01-01", "".join(f"- {word} {n}\n" for n in range(size))) for word in "ab"],
        lambda size: [("2025-01-01", f"{word} `> ." * 10 * size) for word in "ab"],
    ],
    ids=["puts", "appends", "lines", "one line"],
)
def test_time_grows_in_step_with_the_history(entries):
    def seconds(size):
        history, started = versions(*entries(size)), time.thread_time()
        merged(history)
        return time.thread_time() - started

    merged(GO_TO_RUST)
    # Sixteen times the input would take 256 times as long if the merger were quadratic.
    assert seconds(8000) < 80 * seconds(500)
