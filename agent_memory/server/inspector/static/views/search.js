// A search, with the reasons for each rank. It does not count as a recall.

import { post } from "../api.js";
import { el } from "../dom.js";
import { audienceName, count, cut, day } from "../format.js";
import {
  audienceBadge,
  badge,
  card,
  empty,
  finder,
  heading,
  keyLink,
  linkForm,
  markedWords,
  options,
  pager,
} from "../parts.js";
import { here, to } from "../place.js";
import { reasons, scaleOf } from "./reasons.js";

const MODES = [
  ["", "Relevance"],
  ["recent", "Recent"],
  ["important", "Important"],
  ["historical", "Historical"],
];
const STEP = 10;
const MOST = 100;
const MOST_FACTS = 4;

export async function render({ q = "", prefix, mode, as_of, limit = STEP }) {
  const field = finder("q", q, "Ask what your agent would ask");
  field.dataset.first = "";
  const change = ({ target }) => target.form.requestSubmit();
  const form = linkForm(
    ".stack",
    (fields) => to("search", fields),
    el(".bar.large", field, el("button.button.primary", "Search")),
    el(
      ".filters",
      el(
        "label",
        "Rank by",
        el("select", { id: "mode", name: "mode", on: { change } }, options(MODES, mode)),
      ),
      el(
        "label",
        "Under",
        el("input", { id: "prefix", name: "prefix", value: prefix, placeholder: "any prefix" }),
      ),
      el("label", "As of", el("input", { id: "as_of", name: "as_of", type: "date", value: as_of })),
    ),
  );
  const body = { query: q, prefix, mode, as_of, limit: Number(limit), recalls: false };
  return [
    heading("Search", "What an agent would be given, and why in this order."),
    form,
    q.trim() ? results(await post("query", body), body) : invitation(),
  ];
}

const invitation = () =>
  empty(
    "Search by meaning and by keyword",
    "Each hit shows what every signal added to its score. Looking here does not count as recalling.",
    el("a.button", { href: to("keys") }, "Browse the keys"),
  );

function results({ hits, vectors_behind, insights, rules }, { query, limit }) {
  if (!hits.length)
    return empty("Nothing matches", "No memory here passes the filters. Try another namespace or agent.");
  const scale = scaleOf(hits);
  return [
    vectors_behind > 0 &&
      el("p.notice", `${count(vectors_behind, "passage")} can match by keyword only, until embedded.`),
    rules.length > 0 && el("p.notice", `Rules that fired: ${rules.join(", ")}`),
    el(
      "ol.stack",
      hits.map((hit, index) => el("li.card.hit", found(hit, index + 1, query), reasons(hit, scale))),
    ),
    insights.length > 0 && card("Insights", "Inferred by dreams", el("ul.rows", insights.map(insight))),
    pager(["More hits", hits.length === limit && limit < MOST && here({ limit: limit + STEP })]),
  ];
}

function found(hit, rank, query) {
  const home = { audience: audienceName(hit.audience) };
  const link = keyLink(hit.key, home);
  link.dataset.row = "";
  const isEarlier = !hit.text.includes(hit.passage);
  const changed = hit.facts.filter((fact) => fact.status !== "current" || fact.state !== "active");
  return el(
    ".found",
    el(
      ".line",
      el("span.rank", rank),
      link,
      audienceBadge(hit.audience),
      el("span.muted.small", day(isEarlier ? hit.updated : hit.at)),
    ),
    el("p.text", marked(isEarlier ? opening(hit.text) : hit.passage, query)),
    isEarlier &&
      el(
        ".earlier.small.muted",
        el(
          "a",
          { href: to("key", { ...home, key: hit.key, seq: hit.seq }) },
          `Matched by its version of ${day(hit.at)}`,
        ),
        el("p.text", marked(hit.passage, query)),
      ),
    changed.slice(0, MOST_FACTS).map((fact) => factNote(fact, hit.passage)),
    hit.outdated_by && el("p.line.small", badge("outdated", "warning"), "by", keyLink(hit.outdated_by)),
    hit.duplicates.length > 0 &&
      el(
        "p.line.small.muted",
        "Also in",
        hit.duplicates.slice(0, 5).map((key) => keyLink(key)),
      ),
  );
}

/** The first paragraph after any front matter. */
const opening = (text) =>
  cut(
    text
      .replace(/^---\n.*?\n---\n/s, "")
      .trim()
      .split("\n\n", 1)[0],
    1000,
  );

const factNote = (fact, passage) =>
  el(
    "p.line.small.muted",
    badge(
      fact.status === "current" ? fact.state : fact.status,
      fact.status === "disputed" ? "bad" : "warning",
    ),
    fact.text !== passage && el("span.text", cut(fact.text, 160)),
    fact.replaced_by && ["by", keyLink(fact.replaced_by)],
  );

const insight = ({ text, sources }) =>
  el(
    "li",
    el("p.text", cut(text, 2000)),
    el(
      "p.line.small",
      sources.slice(0, 5).map((key) => keyLink(key)),
    ),
  );

/** With the query's longer words marked. */
function marked(passage, query) {
  const stem = (word) => word.toLowerCase().replace(/s$/, "");
  const wanted = new Set(query.match(/[\p{L}\p{N}]{4,}|\p{Lu}[\p{L}\p{N}]+|\p{N}+/gu)?.map(stem));
  return markedWords(passage, (word) => wanted.has(stem(word)));
}
