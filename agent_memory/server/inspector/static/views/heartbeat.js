// What the heartbeat would decide now, and when it last spoke up.

import { get } from "../api.js";
import { el } from "../dom.js";
import { count, cut, moment, sentence, words } from "../format.js";
import { badge, card, heading, keyLink, pager } from "../parts.js";
import { here } from "../place.js";
import { whileUnread } from "./reading.js";

const STEP = 20;
const MOST = 1000;
const MOST_SIGNALS = 50;
const TONES = { immediate: "bad", elevated: "warning" };

export async function render({ limit = STEP }) {
  const title = heading(
    "Heartbeat",
    "What deserves attention, and whether to say so. Looking here records nothing.",
  );
  const [waiting, past] = await Promise.all([whileUnread(), get("heartbeat/decisions", { limit })]);
  const more = past.length === Number(limit) && limit < MOST && here({ limit: Number(limit) + STEP });
  const none = el("p.body.muted", "It has not spoken up yet. Decisions to stay quiet are not kept.");
  return [
    title,
    el(
      ".pair",
      waiting ?? outlook(await get("heartbeat/outlook")),
      el(
        ".stack",
        card("Decisions to act", "Newest first", past.length > 0 ? el("ol.rows", past.map(decided)) : none),
        pager(["Earlier", more]),
      ),
    ),
  ];
}

function outlook({ should_act, reason, explanation, autonomy, signals, raised }) {
  const isRaised = (each) => raised.some(({ kind, text }) => kind === each.kind && text === each.text);
  return card(
    "Right now",
    `${count(signals.length, "signal")} · autonomy: ${autonomy}`,
    el(
      ".body.verdict",
      el(
        ".line",
        el("strong", should_act ? "It would speak up" : "It would stay quiet"),
        badge(words(reason), should_act && "good"),
      ),
      el("p.muted", `${sentence(explanation)}.`),
    ),
    signalList("ul.rows", signals, isRaised),
  );
}

function signalList(name, signals, isRaised = () => false) {
  const row = (signal) =>
    el(
      "li",
      el(
        ".line.small",
        el("b", sentence(words(signal.kind))),
        badge(signal.tier, TONES[signal.tier]),
        isRaised(signal) && badge("raised", "good"),
      ),
      el("p.text", cut(signal.text, 1000)),
      signal.keys.slice(0, 3).map((key) => el(".small.clipped", keyLink(key))),
    );
  const hidden = signals.length - MOST_SIGNALS;
  return el(
    name,
    signals.slice(0, MOST_SIGNALS).map(row),
    hidden > 0 && el("li.muted", `And ${hidden} more.`),
  );
}

const decided = ({ at, reason, explanation, message, raised }) =>
  el(
    "li",
    el(".line.small", el("b", moment(at)), badge(words(reason)), el("span.muted", explanation)),
    el("blockquote.text", cut(message, 2000)),
    el(
      "details",
      el("summary.small.muted", { "data-row": true }, count(raised.length, "signal")),
      signalList("ul.stack.nested", raised),
    ),
  );
