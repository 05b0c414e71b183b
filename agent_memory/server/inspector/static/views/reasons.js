// What each signal added to a hit's log-odds, as bars on one scale for the whole search.

import { el } from "../dom.js";
import { percent, signed, sum } from "../format.js";

const MOST_SHOWN = 4;
const MEANINGS = new Map(
  Object.entries({
    keywords: "It shares words with the query (BM25)",
    vectors: "It is close to the query in meaning",
    coverage: "It, or the turns beside it, hold the query's rare words",
    "exact token": "It holds the query's path, symbol or id whole",
    neighbours: "The turns around it match. A memory outside a conversation stands in for them itself",
    session: "Some turn of its conversation matches. A memory outside one stands in for them itself",
    speaker: "The query names its speaker, or whom it is about",
    period: "It was written at a time that the query names",
    "answer type": "It gives the time or the number that the query asks for",
    "standing rule": 'It says "always", "never" or "prefer"',
    opening: "It opens a conversation. A memory outside one gets half",
    verbosity: "It is a long turn",
    "about the listener": 'It is full of "you"',
    importance: "Its front matter's importance",
    recency: "How new it is",
    reranker: "The reranker's opinion",
    current: "It updates a fact that another hit states",
    contradiction: "It contradicts another hit",
    facts: "A fact that was found in it matches",
    graph: "It lies on a chain of relations that answers the query",
    links: "The best hit links to it",
    duplicate: "A memory that repeats it matched better",
    decay: "It has gone stale",
    rule: "A rule moved it",
    baseline: "How good the best candidate is. It is the same for all hits",
  }),
);

const signalsOf = (hit) => Object.entries(hit.why).filter(([name]) => name !== "baseline");

export const scaleOf = (hits) =>
  Math.max(0.01, ...hits.flatMap(signalsOf).map(([, value]) => Math.abs(value)));

export function reasons(hit, scale) {
  const signals = signalsOf(hit).sort(([, one], [, other]) => Math.abs(other) - Math.abs(one));
  const row = ([name, value]) =>
    el(
      ".reason",
      { title: MEANINGS.get(name) },
      el("span", name),
      el(
        ".meter",
        { class: value < 0 && "against" },
        el("i", { style: { width: percent(Math.min(Math.abs(value) / scale, 1)) } }),
      ),
      el("span.figure", signed(value)),
    );
  const rest = [
    ...signals.slice(MOST_SHOWN),
    ...Object.entries(hit.why).filter(([name]) => name === "baseline"),
  ];
  const total = el("span.figure", signed(sum(rest.map(([, value]) => value))));
  return el(
    ".reasons.small",
    el(".score", el("span.muted", "Score"), el("strong", hit.score.toFixed(2))),
    signals.slice(0, MOST_SHOWN).map(row),
    rest.length > 0 && el("details", el("summary", el("span", `${rest.length} more`), total), rest.map(row)),
  );
}
