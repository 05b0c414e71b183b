// The levels of the tree, and each table's Markdown.

import { getUnscoped } from "../api.js";
import { el } from "../dom.js";
import { bytes, count, number, sum } from "../format.js";
import { card, empty, heading, linkForm, pager } from "../parts.js";
import { here } from "../place.js";

const fileName = (table) => `${String(table.number).padStart(6, "0")}.md`;
const total = (files, field) => sum(files.map((file) => file[field]));

export async function render({ table, page = 1 }, reach) {
  const title = heading(
    "Storage",
    "Writes go to the log, become Markdown tables, and are merged into deeper levels.",
  );
  if (reach.only_namespace || reach.only_agent) {
    return [
      title,
      empty("Not for this token", "Tables hold every namespace's memories, so they need an unlimited token."),
    ];
  }
  const { manifest, tables, logs } = await getUnscoped("store/layout");
  if (!manifest)
    return [
      title,
      empty("No levels or table files", "This store keeps its memories in a database, and not in a folder."),
    ];
  const chosen = table
    ? tables.find((each) => each.number === Number(table))
    : tables.find((each) => each.level === tables.at(-1).level);
  return [
    title,
    el(".card.levels", log(logs), levels(tables, chosen)),
    chosen ? await markdown(chosen, page) : missing(table),
  ];
}

const level = (name, about, content) =>
  el(".level", el("", el("b", name), el(".small.muted", about)), content);

const log = (logs) =>
  level(
    "Log",
    bytes(total(logs, "bytes")),
    el("span.muted", `${count(total(logs, "records"), "record")} not yet in a table`),
  );

function levels(tables, chosen) {
  const block = (table) =>
    el(
      "a.table",
      {
        id: `table-${table.number}`,
        href: here({ table: table.number, page: "" }),
        title: `${count(table.keys, "key")}, ${bytes(table.bytes)}\nFrom ${table.first.key.trim()}\nTo ${table.last.key.trim()}`,
        "aria-current": table === chosen && "true",
        "data-row": true,
      },
      tables.length > 24 ? table.number : [fileName(table), el("span.muted", bytes(table.bytes))],
    );
  return [...Map.groupBy(tables, (table) => table.level)].map(([depth, own]) =>
    level(
      `Level ${depth}`,
      `${count(own.length, "table")} · ${bytes(total(own, "bytes"))}`,
      el(".tables", own.map(block)),
    ),
  );
}

const missing = (table) =>
  table
    ? empty("That table is gone", "Compaction has merged it into another. Pick one above.")
    : empty("No tables yet", "The log becomes a table once the store has been quiet for a moment.");

async function markdown(table, wanted) {
  const { text, page, pages } = await getUnscoped(`store/tables/${table.number}`, { page: wanted });
  const field = el("input", {
    id: "page",
    name: "page",
    type: "number",
    min: 1,
    max: pages,
    value: page,
    required: true,
  });
  const turning = el(
    ".line",
    pages > 1 && linkForm("", here, el("label.line", "Page", field, `of ${number(pages)}`)),
    pager(
      ["Previous", page > 1 && here({ page: page - 1 })],
      ["Next", page < pages && here({ page: page + 1 })],
    ),
  );
  const about = el(
    "span.muted.small",
    `${count(table.keys, "key")} · ${count(table.tombstones, "tombstone")} · ${bytes(table.bytes)}`,
  );
  return card(
    el("span.line", el("span.key", fileName(table)), about),
    turning,
    el("pre.code.markdown", { tabindex: 0 }, tinted(text)),
  );
}

/** Only by how each line looks: a memory's own text may look the same. No font has U+10FFFF. */
function tinted(text) {
  const tones = [
    ["## ", "section"],
    ["### ", "record"],
    ["<!--", "muted"],
  ];
  return text
    .split(/^(#{2,3} .*|<!--.*-->|<!-- An Agent.*\n.*)$/m)
    .map((part, index) =>
      index % 2
        ? el(
            "span",
            { class: tones.find(([start]) => part.startsWith(start))[1] },
            part.replace("\u{10FFFF}", "◇"),
          )
        : part,
    );
}
