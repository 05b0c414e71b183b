import pytest
from helpers import config
from mind_support import DAY, keys, statuses, texts, told

from agent_memory import InvalidInputError, ModelError, SemanticCompactor

NOTES = ("Dana skipped the Monday standup.", "Dana skipped the Tuesday standup.", "Dana skipped the retro.")
PATTERN = "Dana tends to avoid team meetings."
SIMILAR = (
    "The staging database is backed up every night by the platform team.",
    "The staging database is backed up every night at 02:00 by the platform team.",
)


def concluded(text=PATTERN, sources=(1, 2, 3), confidence=0.8):
    return {
        "insights": [
            {"reasoning": "All alike.", "text": text, "sources": list(sources), "confidence": confidence}
        ]
    }


@pytest.mark.parametrize("kind", ["deduction", "induction", "abduction"])
def test_an_insight_is_inferred_cites_its_sources_and_displaces_no_original(thinker, model, kind):
    stored = told(thinker, *NOTES)
    before = keys(thinker.search("Does Dana avoid meetings?", 3))
    model.will(kind, concluded())
    [insight] = thinker.dreams.run([kind]).insights
    assert (insight.kind, insight.inferred, insight.sources, insight.confidence) == (
        kind,
        True,
        tuple(stored),
        0.8,
    )
    hits = thinker.search("Does Dana avoid meetings?", 3)
    assert (keys(hits), hits.insights, thinker.dreams.list(kind=kind)) == (before, [insight], [insight])
    assert thinker.context("Does Dana avoid meetings?").endswith(
        f"inferred from {' and '.join(stored)})\n> {PATTERN}"
    )
    assert thinker.search("Does Dana avoid meetings?", prefix=stored[0]).insights == []
    assert thinker.search("sourdough recipes").insights == []


@pytest.mark.parametrize(
    "answer",
    [
        concluded(sources=[1, 2, 9]),
        concluded(sources=[1, 1, 2]),
        concluded(confidence=0.5),
        concluded("Dana avoids meetings with Oliver."),
        concluded("Oliver makes Dana skip the meetings."),
        concluded("Dana skipped the retro."),
        concluded("Cats tend to sleep."),
    ],
)
def test_an_unfounded_insight_is_not_kept(thinker, model, answer):
    told(thinker, *NOTES)
    model.will("induction", answer)
    assert thinker.dreams.run(["induction"]).insights == thinker.dreams.list(history=True) == []


def test_dreams_are_incremental_and_never_repeat_or_feed_on_themselves(thinker, model):
    told(thinker, *NOTES)
    model.will("induction", concluded(), concluded("Dana tends to avoid the team's meetings."))
    assert (thinker.dreams.run().inspected, len(model.data["induction"])) == (3, 1)
    assert (thinker.dreams.run().inspected, len(model.data["induction"])) == (0, 1)
    thinker.remember("Dana skipped the planning.")
    report = thinker.dreams.run()
    assert (report.inspected, report.insights, texts(thinker.dreams.list(kind="induction"))) == (
        1,
        [],
        [PATTERN],
    )
    assert len(model.data["induction"]) == 2 and PATTERN not in str(model.data["induction"])


def test_a_run_resumes_after_its_limit_or_a_failure(thinker, model):
    told(thinker, *NOTES)
    model.will("induction", ModelError("outage"), "no JSON", "no JSON")
    with pytest.raises(ModelError, match="outage"):
        thinker.dreams.run(["induction"])
    progress = []
    report = thinker.dreams.run(["induction"], limit=1, progress=lambda *step: progress.append(step))
    assert (report.inspected, report.left, report.rejected_answers, progress) == (1, 2, 1, [(1, 1)])


def test_a_hypothesis_expires_and_an_insight_goes_with_its_premise(thinker, model, clock):
    told(thinker, "Dana lives in Oslo.", "Dana owns skis.")
    model.will("abduction", concluded("Dana moved to Oslo to ski.", [1, 2]))
    model.will("deduction", concluded("Someone in Oslo owns skis.", [1, 2]))
    assert len(thinker.dreams.run().insights) == 2
    clock.seconds += 91 * DAY
    assert [insight.kind for insight in thinker.dreams.list()] == ["deduction"]
    thinker.remember("Dana moved to Cairo.")
    assert thinker.dreams.list() == [] and len(thinker.dreams.list(history=True)) == 2


def test_a_dream_opens_a_contradiction_that_can_be_resolved(thinker, model):
    thinker.put_many({"a": "Intro. The vault code has four digits.", "b": "The vault code has six digits."})
    clash = {"first": 1, "first_quote": "The vault code has four digits.", "second": 2, "confidence": 0.9}
    clashes = [
        clash | {"second_quote": quote, "resolution": "keep"}
        for quote in ("The vault code is long.", "vault code has six digits")
    ]
    model.will("contradiction", {"contradictions": clashes})
    [found] = thinker.dreams.run(["contradiction"]).contradictions
    assert thinker.contradictions.list() == [found] and statuses(thinker) == ["disputed"] * 2
    thinker.contradictions.resolve(found.id)
    assert [(hit.key, hit.outdated_by) for hit in thinker.search("vault code six digits")] == [
        ("a", None),
        ("b", "a"),
    ]


def test_without_a_model_a_dream_says_so_and_still_consolidates(memory):
    stored = told(memory, *SIMILAR, "The cat sleeps.")
    report = memory.dreams.run()
    assert report.skipped == dict.fromkeys(
        ["deduction", "induction", "abduction", "contradiction"], "it needs a chat model"
    )
    [merge] = report.insights
    hit, _ = memory.search("staging database backups")
    assert merge.sources == tuple(stored[:2]) and {hit.key, *hit.duplicates} == set(stored[:2])
    assert hit.merged == merge.text and all(text in merge.text for text in SIMILAR)

    assert memory.dreams.revert(merge.id) and not memory.dreams.revert("insight/none")
    assert len(memory.search("staging database backups")) == 3
    memory.remember("The cat purrs a lot.")
    assert memory.dreams.run().insights == [] and all(map(memory.get, stored))


@pytest.mark.parametrize(("proposal", "is_used"), [(SIMILAR[1], True), (SIMILAR[0], False)])
def test_a_models_consolidation_passes_the_same_checks_as_a_history(open_memory, model, proposal, is_used):
    memory = open_memory(compactor=SemanticCompactor(chat=model))
    told(memory, *SIMILAR)
    model.will("merge", proposal, proposal)
    [merge] = memory.dreams.run(["consolidation"]).insights
    assert "02:00" in merge.text and (merge.text == proposal) == is_used == (
        "rejected" not in merge.reasoning
    )


def test_what_was_updated_or_is_verbatim_is_not_consolidated(memory):
    told(memory, "The database port is 5432.", "The database port is 5433.")
    memory.put_many((f"file/{n}", text, {"verbatim": True}) for n, text in enumerate(SIMILAR))
    assert memory.dreams.run().insights == []


def test_dreams_run_unasked_only_on_a_schedule(open_memory, model, clock):
    memory = open_memory(config(), chat=model)

    def dreams_after(hours, text):
        memory.remember(text)
        clock.seconds += hours * 3600
        memory.wait()
        return len(model.data["deduction"])

    told(memory, *NOTES)
    assert dreams_after(100, "Dana owns skis.") == 0
    memory.dreams.schedule(24)
    assert [dreams_after(hours, f"Dana owns {hours} boats.") for hours in (0, 23, 2)] == [1, 1, 2]
    memory.dreams.schedule(None)
    assert dreams_after(100, "Dana owns a van.") == 2
    with pytest.raises(InvalidInputError, match="every_hours"):
        memory.dreams.schedule(-1)
