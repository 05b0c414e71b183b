// The keys in order, a page at a time.

import { get } from "../api.js";
import { el } from "../dom.js";
import { audienceBadge, empty, finder, heading, linkForm, pager } from "../parts.js";
import { here, to } from "../place.js";

export async function render({ prefix, after }) {
  const { items, next_after } = await get("previews", { prefix, after });
  return [
    heading("Keys", "Every memory, in order. Open one for its timeline."),
    linkForm(
      ".bar",
      (fields) => to("keys", fields),
      finder("prefix", prefix, "A prefix of whole segments, such as user"),
      el("button.button", "Filter"),
    ),
    items.length > 0 ? el("ul.card.rows.keys", items.map(row)) : nothing(prefix || after),
    pager(["First", after && here({ after: "" })], ["Next", next_after && here({ after: next_after })]),
  ];
}

const row = ({ key, audience, text }) =>
  el(
    "li",
    el(
      "a",
      { href: to("key", { key }), "data-row": true },
      el("span.key.clipped", key),
      el("span.muted.clipped", text),
      audienceBadge(audience),
    ),
  );

const nothing = (isFiltered) =>
  isFiltered
    ? empty("No keys here", "A prefix matches whole segments: user matches user/name, and not username.")
    : empty("No memories yet", [
        "Store one with ",
        el("code", 'agent-memory put user/name "Alex"'),
        ", or pick another namespace.",
      ]);
