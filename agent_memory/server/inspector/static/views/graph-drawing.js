// Draws nodes and arcs. Pointing at a node, or focusing it, brings out its arcs and their names.

import { svg } from "../dom.js";
import { cut, words } from "../format.js";
import { to } from "../place.js";
import { placed } from "./graph-layout.js";

const [WIDTH, HEIGHT, MARGIN_X, MARGIN_Y] = [680, 480, 64, 44];
const MOST_NAMED_ARCS = 30;

export function drawing(nodes, arcs, centre) {
  const indexOf = (name) => nodes.findIndex((node) => node.name === name);
  const bundles = [
    ...Map.groupBy(arcs, (arc) => String([indexOf(arc.subject), indexOf(arc.object)].sort())).values(),
  ];
  const pairs = bundles.map(([arc]) => [indexOf(arc.subject), indexOf(arc.object)]);
  const points = placed(nodes.length, pairs, WIDTH, HEIGHT);
  const neighboursOf = (index) =>
    pairs.filter((pair) => pair.includes(index)).map(([one, other]) => points[one + other - index]);
  const radii = nodes.map((_, index) => 5 + 2 * Math.sqrt(Math.min(neighboursOf(index).length, 16)));

  const lines = bundles.map((bundle, index) =>
    line(bundle, ...pairs[index].map((end) => ({ ...points[end], radius: radii[end] }))),
  );
  const light = (index) => {
    const near = pairs.filter((pair) => pair.includes(index));
    picture.classList.toggle("lit", index !== null);
    lines.forEach((each, at) => each.classList.toggle("near", near.includes(pairs[at])));
    dots.forEach((each, at) => each.classList.toggle("near", at === index || near.flat().includes(at)));
  };
  const dots = nodes.map((node, index) => {
    const [enter, leave] = [() => light(index), () => light(null)];
    return svg(
      "a.node",
      {
        href: to("graph", { name: node.name }),
        class: node === centre && "centre",
        "data-type": node.type,
        "data-row": true,
        on: { pointerenter: enter, focus: enter, pointerleave: leave, blur: leave },
      },
      svg("title", `${node.name} (${node.type})`),
      svg("circle", { cx: points[index].x, cy: points[index].y, r: radii[index] }),
      svg("text", labelPlace(points[index], radii[index], neighboursOf(index)), cut(node.name, 18)),
    );
  });
  const picture = svg(
    "svg.drawing",
    {
      viewBox: `${-MARGIN_X} ${-MARGIN_Y} ${WIDTH + 2 * MARGIN_X} ${HEIGHT + 2 * MARGIN_Y}`,
      class: bundles.length <= MOST_NAMED_ARCS && "named",
      role: "group",
      "aria-label": "Entities",
    },
    svg(
      "marker",
      { id: "arrow", viewBox: "0 0 6 6", refX: 6, refY: 3, markerWidth: 6, markerHeight: 6, orient: "auto" },
      svg("path", { d: "M0 0l6 3-6 3z" }),
    ),
    lines,
    dots,
  );
  return picture;
}

/** On the side that its lines leave freest. Below or above is preferred, as a name is wide. */
function labelPlace({ x, y }, radius, neighbours) {
  const crowding = ([dx, dy]) =>
    Math.max(
      -1,
      ...neighbours.map((to) => (dx * (to.x - x) + dy * (to.y - y)) / Math.hypot(to.x - x, to.y - y)),
    ) + (dx ? 0.25 : 0);
  const isAtRim = x < MARGIN_X || x > WIDTH - MARGIN_X;
  const sides = [
    [0, 1],
    [0, -1],
    ...(isAtRim
      ? []
      : [
          [1, 0],
          [-1, 0],
        ]),
  ];
  const [dx, dy] = sides.reduce((best, side) => (crowding(side) < crowding(best) ? side : best));
  return {
    x: x + dx * (radius + 5),
    y: y + dy * (radius + 10),
    "text-anchor": ["end", "middle", "start"][dx + 1],
  };
}

/** For all arcs between two nodes. It names the first, and points as that does. */
function line(bundle, start, end) {
  const [dx, dy] = [end.x - start.x, end.y - start.y];
  const short = (end.radius + 3) / (Math.hypot(dx, dy) || 1);
  const [x, y] = [start.x + dx / 2, start.y + dy / 2];
  const degrees = (Math.atan(dy / (dx || 1e-6)) * 180) / Math.PI;
  const name = cut(words(bundle[0].relation), 20) + (bundle.length > 1 ? ` +${bundle.length - 1}` : "");
  return svg(
    "g.arc",
    { class: !bundle.some((arc) => arc.is_current) && "past" },
    svg("line", {
      x1: start.x,
      y1: start.y,
      x2: end.x - dx * short,
      y2: end.y - dy * short,
      "marker-end": "url(#arrow)",
    }),
    svg(
      "text",
      {
        x,
        y,
        class: Math.hypot(dx, dy) < 5.5 * name.length + 34 && "cramped",
        transform: `rotate(${degrees} ${x} ${y})`,
      },
      name,
    ),
  );
}
