// The tokens that chat models used: by day, by purpose and by namespace.

import { get, getUnscoped } from "../api.js";
import { el } from "../dom.js";
import { compact, count, number, percent, sum, utcDay } from "../format.js";
import { card, empty, heading, meter, stat } from "../parts.js";
import { here, to } from "../place.js";

const COLOURS = 7;

const tokensOn = ({ tokens }) => sum(Object.values(tokens));

export async function render({ own }, reach) {
  const mayChoose = !reach.only_namespace && !reach.only_agent;
  const { spending, namespaces } =
    mayChoose && !own ? await getUnscoped("store/spending") : { spending: await get("spending") };
  const { days, daily_tokens } = spending;
  const [today, total] = [tokensOn(days.at(-1)), sum(days.map(tokensOn))];
  const choice = (label, value) =>
    el(
      "a.button",
      { href: here({ own: value }), "aria-current": Boolean(own) === Boolean(value) && "true" },
      label,
    );
  return [
    heading(
      "Spend",
      "Tokens that chat models used, prompts and answers together. Days are UTC's.",
      mayChoose && [choice("Whole store", ""), choice("This namespace", 1)],
    ),
    el(
      ".stats",
      stat("Today", number(today), meter(today / (daily_tokens || 1))),
      stat("The store's daily budget", number(daily_tokens)),
      stat(`The last ${days.length} days`, number(total)),
    ),
    total > 0
      ? breakdown(days, namespaces)
      : empty(
          "Nothing spent",
          "No chat model has been called in this time. Search and local merges use no tokens.",
        ),
  ];
}

function breakdown(days, namespaces) {
  const names = [...new Set(days.flatMap(({ tokens }) => Object.keys(tokens)))].sort();
  const colourOf = (name) => ({ "--colour": `var(--series-${names.indexOf(name) % COLOURS})` });
  const purposes = names.map((name) => [
    el("span.swatch", name),
    sum(days.map(({ tokens }) => tokens[name] ?? 0)),
    colourOf(name),
  ]);
  const spender = ({ namespace, tokens }) => [
    el("a.clipped", { href: to("spend", { ns: namespace, agent: "", own: 1 }) }, namespace || "Default"),
    tokens,
  ];
  return [
    card("By day", "", chart(days, names, colourOf)),
    el(
      ".pair",
      card("By purpose", "", ranking(purposes)),
      namespaces && card("By namespace", "", ranking(namespaces.map(spender))),
    ),
  ];
}

function chart(days, names, colourOf) {
  const most = Math.max(...days.map(tokensOn));
  const unit = 10 ** Math.floor(Math.log10(most)) / 5;
  const top = Math.ceil(most / unit) * unit;
  const column = (each) => {
    const used = names.filter((name) => each.tokens[name]);
    const title = [
      `${utcDay(each.day)}: ${count(tokensOn(each), "token")}`,
      ...used.map((name) => `${name}: ${number(each.tokens[name])}`),
    ].join("\n");
    const block = (name) =>
      el("i", { style: { ...colourOf(name), height: percent(each.tokens[name] / top) } });
    return el(".column", { title, role: "img" }, used.map(block));
  };
  return el(
    ".chart.small.muted",
    el(
      ".y",
      [top, top / 2, 0].map((value) => el("span", compact(value))),
    ),
    el(".columns", days.map(column)),
    el(
      ".x",
      [days[0], days[days.length >> 1], days.at(-1)].map((each) => el("span", utcDay(each.day))),
    ),
  );
}

function ranking(rows) {
  rows.sort(([, one], [, other]) => other - one);
  return el(
    "ul.rows.ranking",
    rows.map(([label, tokens, style]) =>
      el("li", { style }, label, meter(tokens / rows[0][1]), el("span.figure", number(tokens))),
    ),
  );
}
