// One key's timeline. A summary stands beside its sources, and any other version beside what it changed.

import { get, post } from "../api.js";
import { ask } from "../dialog.js";
import { el } from "../dom.js";
import { audienceName, count, cut, moment, number } from "../format.js";
import { audienceBadge, badge, button, card, empty, heading, markedWords, pager } from "../parts.js";
import { go, here, to } from "../place.js";

const PAGE = 50;
const MOST_DIFF_CHARS = 100_000;
const MOST_DIFF_LINES = 2000;

export async function render({ key = "", audience, seq, offset = 0, sources_offset = 0 }) {
  if (/^\.{0,2}$/.test(key))
    return empty("No address for this key", `A browser cannot put "${key}" in a URL. Use the command.`);
  const path = encodeURIComponent(key);
  const timeline = await get(`timeline/${path}`, { audience, seq, offset, sources_offset, limit: PAGE });
  const { versions, chosen, namesakes } = timeline;
  const home = { audience: audienceName(timeline.audience) };
  const beside =
    chosen.kind === "summary"
      ? sources(timeline.sources, Number(sources_offset))
      : changes(
          isLong(chosen, versions.items) ? null : await get(`diff/${path}`, { seq: chosen.seq, ...home }),
        );
  return [
    heading(
      crumbs(key),
      [count(versions.total, "version"), " ", audienceBadge(timeline.audience)],
      namesakes.length > 1 && namesakes.map((each) => namesake(key, audienceName(each), home.audience)),
      timeline.can_revert && button("", "Revert summary", () => revert(path, home)),
    ),
    el(
      ".timeline-layout",
      el(
        ".stack",
        el(
          "ol.timeline",
          { "aria-label": "Versions, newest first" },
          versions.items.map((each) => step(each, chosen)),
        ),
        pages("offset", Number(offset), versions),
      ),
      el(".pair", version(chosen), beside),
    ),
  ];
}

/** Whether it, or the version before it, is too long for a quick diff. */
function isLong(chosen, newestFirst) {
  const before = newestFirst[newestFirst.findIndex((each) => each.seq === chosen.seq) + 1];
  return Math.max(chosen.chars, before?.chars ?? 0) > MOST_DIFF_CHARS;
}

function crumbs(key) {
  const segments = key.split("/");
  const folder = (name, index) => [
    el("a", { href: to("keys", { prefix: segments.slice(0, index + 1).join("/") }) }, name),
    "/",
  ];
  return el("span.crumbs", segments.slice(0, -1).map(folder), el("b", segments.at(-1)));
}

const namesake = (key, audience, current) =>
  el(
    "a.button",
    { href: to("key", { key, audience }), "aria-current": audience === current && "true" },
    audience,
  );

const marks = (each) => [
  each.is_shown && badge("current", "good"),
  each.reverted && badge("reverted", "warning"),
];

const step = (each, chosen) =>
  el(
    "li",
    { class: each.kind },
    el(
      "a",
      {
        id: `version-${each.seq}`,
        href: here({ seq: each.seq, sources_offset: "" }),
        "aria-current": each.seq === chosen.seq && "true",
        "data-row": true,
      },
      el(".line", el("b", each.kind), el("span.muted.small", `#${each.seq}`), marks(each)),
      el(".muted.small", moment(each.at)),
      el(".small.clipped", each.text),
    ),
  );

const pages = (name, offset, { next_offset }) =>
  pager(
    ["Newer", offset > 0 && here({ [name]: Math.max(offset - PAGE, 0) })],
    ["Older", next_offset && here({ [name]: next_offset })],
  );

const body = ({ text, chars }, content) => {
  const shown = [...text].length;
  return [
    el("p.text", content),
    chars > shown && el("p.notice", `The first ${number(shown)} of ${count(chars, "character")}.`),
  ];
};

/** Quoted lines recede, as a summary keeps its history in them. No character is changed. */
const withQuotes = (text) =>
  text
    .trimEnd()
    .split(/^(>.*\n?)/m)
    .map((part, index) => (index % 2 ? el("span.quoted", part) : part));

/** With the words marked that the put before it lacks. */
function withNews({ kind, text }, older) {
  if (kind !== "put" || !older || older.chars > older.text.length) return text;
  const known = new Set(older.text.match(/[\p{L}\p{N}]+/gu));
  return markedWords(text, (word) => !known.has(word));
}

function version(chosen) {
  const title = [chosen.kind === "summary" ? "Summary" : "Text", " ", marks(chosen)];
  const shown = card(
    title,
    `#${chosen.seq}`,
    el(".body.stack", body(chosen, withQuotes(chosen.text))),
    chosen.note && el("footer.muted.small", `Merged by: ${chosen.note}`),
  );
  shown.classList.add("chosen", chosen.kind);
  return shown;
}

function sources(page, offset) {
  const source = (each, index) =>
    el(
      "li",
      el(
        ".line.small.muted",
        el("a", { href: here({ seq: each.seq }) }, `#${each.seq}`),
        `${each.kind} · ${moment(each.at)}`,
      ),
      body(each, withNews(each, page.items[index + 1])),
    );
  return el(
    ".stack",
    card("Sources", `${number(page.total)}, kept as written`, el("ol.rows", page.items.map(source))),
    pages("sources_offset", offset, page),
  );
}

function changes(diff) {
  const lines = diff?.text.split("\n").slice(2, -1) ?? [];
  const tones = { "+": "added", "-": "removed", "@": "muted" };
  const why = diff ? "The same as the text before it." : "The texts are too long to compare here.";
  return card(
    "What it changed",
    lines.length > MOST_DIFF_LINES && `The first ${number(MOST_DIFF_LINES)} lines`,
    lines.length > 0
      ? el(
          "pre.code",
          lines.slice(0, MOST_DIFF_LINES).map((line) => el("", { class: tones[line[0]] }, cut(line, 5000))),
        )
      : el("p.body.muted", why),
  );
}

const revert = (path, home) =>
  ask({
    title: "Revert this key's summaries?",
    about:
      "It will say what was written again, and these sources will stay out of automatic merges. No version is lost.",
    verb: "Revert",
    act: async () => {
      await post(`revert/${path}`, undefined, home);
      go(here({ seq: "", offset: "", sources_offset: "" }));
    },
  });
