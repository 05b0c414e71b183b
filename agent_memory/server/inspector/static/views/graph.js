// A bounded part of the graph: around one entity, or from the newest memories.

import { get } from "../api.js";
import { el } from "../dom.js";
import { count, cut, words } from "../format.js";
import { badge, card, empty, finder, heading, keyLink, linkForm } from "../parts.js";
import { to } from "../place.js";
import { drawing } from "./graph-drawing.js";
import { whileUnread } from "./reading.js";

const NODES = 32;

export async function render({ name }) {
  const title = heading("Graph", "Who and what the memories mention, and how they are related.");
  const waiting = await whileUnread();
  if (waiting) return [title, waiting];
  const sketch = await get("graph/overview", { name, limit: NODES }).catch((error) => {
    if (error.status !== 404) throw error;
  });
  const form = linkForm(
    ".bar",
    (fields) => to("graph", fields),
    finder("name", name, "A person, a place or a thing"),
    el("button.button", "Find"),
    name && el("a.button", { href: to("graph") }, "Overview"),
  );
  if (sketch?.nodes.length) return [title, form, layout(sketch, name && sketch.nodes[0])];
  return name
    ? [title, form, empty("No such entity", `No memory here mentions ${name}.`)]
    : [
        title,
        form,
        empty("No entities yet", 'They appear once a memory names someone, as in "Alex works at Acme."'),
      ];
}

function layout({ nodes, arcs, is_complete }, centre) {
  const types = [...new Set(nodes.map((node) => node.type))].sort();
  const size = `${count(nodes.length, "entity", "entities")}, ${count(arcs.length, "edge")}`;
  const legend = el(
    "footer.line.small.muted",
    types.map((type) => el("span.swatch", { "data-type": type }, type)),
    el("span.end", is_complete ? size : `${size}: the newest part`),
  );
  const own = arcs.filter((arc) => !centre || arc.subject === centre.name || arc.object === centre.name);
  const evidence = own.length > 0 ? el("ul.rows", own.map(row)) : el("p.body.muted", "No relation is known.");
  const search = centre && el("a", { href: to("search", { q: centre.name }) }, "Search for it");
  const ends = new Set(arcs.flatMap((arc) => [arc.subject, arc.object]));
  const isDrawn = (node) => ends.has(node.name) || !arcs.length;
  const loose = nodes
    .filter((node) => !isDrawn(node))
    .map(({ name, type }) => el("a.swatch", { href: to("graph", { name }), "data-type": type }, name));
  const canvas = el(".canvas", drawing(nodes.filter(isDrawn), arcs, centre));
  requestAnimationFrame(() => canvas.scrollTo((canvas.scrollWidth - canvas.clientWidth) / 2, 0));
  return el(
    ".graph-layout",
    el(
      ".card",
      canvas,
      loose.length > 0 && el("footer.line.small", el("span.muted", "Also mentioned"), loose),
      legend,
    ),
    card(centre ? [centre.name, " ", badge(centre.type)] : "Edges", search, evidence),
  );
}

function row({ subject, relation, object, is_current, statement, key }) {
  const end = (name) => el("a", { href: to("graph", { name }) }, name);
  return el(
    "li",
    el(
      ".line",
      end(subject),
      el("span.muted", words(relation)),
      end(object),
      !is_current && badge("no longer", "warning"),
    ),
    el("p.text.small.muted", cut(statement, 300)),
    el(".small.clipped", keyLink(key)),
  );
}
