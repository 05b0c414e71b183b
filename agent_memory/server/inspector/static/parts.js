// The pieces that several views are made of.

import { el, svg } from "./dom.js";
import { audienceName, cut, percent } from "./format.js";
import { go, to } from "./place.js";

export const heading = (title, about, ...actions) =>
  el("header.heading", el("", el("h1", title), el("p.muted", about)), el(".actions", actions));

export const card = (title, aside, ...content) =>
  el("section.card", el("header", el("h2", title), el(".muted.small", aside)), content);

export const empty = (title, about, ...actions) =>
  el(".empty", el("h2", title), el("p.muted", about), el(".actions", actions));

/** `tone` is "good", "warning" or "bad". */
export const badge = (text, tone) => el("span.badge", { class: tone }, text);

export const stat = (label, value, ...more) =>
  el(".stat.card", el(".muted.small", label), el("strong", value), more);

export const meter = (share) => el(".meter", el("i", { style: { width: percent(Math.min(share, 1)) } }));

export const icon = (path) =>
  svg("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: path }));

export const button = (name, label, click) =>
  el(`button.button${name}`, { type: "button", on: { click } }, label);

export const keyLink = (key, params) => el("a.key", { href: to("key", { key, ...params }) }, key);

export const audienceBadge = (audience) =>
  audience?.visibility !== "global" &&
  audience &&
  badge(audience.team ? "team" : cut(audienceName(audience), 40));

export const markedWords = (text, isMarked) =>
  text
    .split(/([\p{L}\p{N}]+)/u)
    .map((part, index) => (index % 2 && isMarked(part) ? el("mark", part) : part));

/** Links to other pages. One with no address is shown as disabled. */
export const pager = (...links) =>
  links.some(([, href]) => href) &&
  el(
    "nav.pager",
    { "aria-label": "Pages" },
    links.map(([label, href]) =>
      el("a.button", { href: href || null, "aria-disabled": !href && "true" }, label),
    ),
  );

/** A form whose fields become a link. */
export function linkForm(name, linkFor, ...fields) {
  const submit = (event) => {
    event.preventDefault();
    go(linkFor(Object.fromEntries(new FormData(event.currentTarget))));
  };
  return el(`form${name}`, { role: "search", on: { submit } }, fields);
}

/** The field that the key "/" leads to. */
export const finder = (name, value, label) =>
  el("input", {
    id: "finder",
    type: "search",
    name,
    value,
    placeholder: label,
    "aria-label": label,
    autocomplete: "off",
    spellcheck: "false",
    on: { focus: ({ target }) => target.setSelectionRange(target.value.length, target.value.length) },
  });

export function options(labels, chosen) {
  return labels.map(([value, label]) => el("option", { value, selected: value === (chosen ?? "") }, label));
}
