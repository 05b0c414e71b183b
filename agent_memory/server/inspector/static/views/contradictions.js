// Open contradictions, each with its two sides and the ways to settle it.

import { get, post } from "../api.js";
import { ask } from "../dialog.js";
import { el } from "../dom.js";
import { cut, day } from "../format.js";
import { badge, button, card, empty, heading, keyLink, pager } from "../parts.js";
import { here, refresh } from "../place.js";
import { whileUnread } from "./reading.js";

const PAGE = 20;
const ADVICE = {
  keep: "Advice: keep the older",
  replace: "Advice: keep the newer",
  merge: "Advice: merge",
  ask: "Only you can tell",
};

export async function render({ after }) {
  const title = heading("Contradictions", "Facts that cannot both be true, the newest first.");
  const waiting = await whileUnread();
  if (waiting) return [title, waiting];
  const { items, next_after } = await get("contradictions/open", { after, limit: PAGE });
  return [
    title,
    items.length > 0
      ? items.map(dispute)
      : empty(
          "Nothing is in dispute",
          "When two memories disagree, and neither updates the other, they appear here.",
        ),
    pager(["Newest", after && here({ after: "" })], ["Older", next_after && here({ after: next_after })]),
  ];
}

function dispute({ contradiction, older, newer }) {
  const settle = (action, body) =>
    post(`contradictions/${encodeURIComponent(contradiction.id)}/${action}`, body).then(refresh);
  const side = (age, fact, other, resolution) => {
    const about = `"${cut(other.text, 300)}" will count as superseded. Its memory stays.`;
    const keep = () =>
      ask({
        title: `Keep the ${age} fact?`,
        about,
        verb: "Keep",
        act: () => settle("resolve", { resolution }),
      });
    return el(
      ".side",
      el(
        ".line.small.muted",
        badge(age),
        day(fact.at),
        fact.speaker && `· ${fact.speaker}`,
        fact.inferred && badge("inferred", "warning"),
      ),
      el("p.text.claim", cut(fact.text, 2000)),
      el(".small.clipped", keyLink(fact.sources[0])),
      button("", `Keep the ${age}`, keep),
    );
  };
  const merge = () =>
    ask({
      title: "What is true?",
      about: "It is remembered, and supersedes both.",
      verb: "Remember",
      fields: el("textarea", { name: "text", rows: 3, required: true, "aria-label": "What is true" }),
      act: ({ text }) => settle("resolve", { resolution: "merge", text }),
    });
  const ignore = () =>
    ask({
      title: "Let both stand?",
      about: "They will no longer be flagged.",
      verb: "Let both stand",
      act: () => settle("ignore", {}),
    });
  const shown = card(
    contradiction.entities.join(", ") || "Two facts",
    ADVICE[contradiction.recommended],
    el(".sides", side("older", older, newer, "keep"), side("newer", newer, older, "replace")),
    el(
      "footer.actions",
      button(".quiet", "Write what is true…", merge),
      button(".quiet", "Let both stand…", ignore),
    ),
  );
  Object.assign(shown, { tabIndex: -1 }).dataset.row = "";
  return shown;
}
