// Places a small graph so that distances on the page follow distances along edges. The result is repeatable.

const ROUNDS = 300;
const GOLDEN_ANGLE = 2.39996;
const LABEL = { width: 104, height: 50 };

/** A point for each of `count` nodes, within `width` and `height`. `pairs` holds their indexes. */
export function placed(count, pairs, width, height) {
  const distances = distancesIn(count, pairs);
  const points = Array.from({ length: count }, (_, index) => ({
    x: Math.sqrt(index) * Math.cos(index * GOLDEN_ANGLE) * 1.2,
    y: Math.sqrt(index) * Math.sin(index * GOLDEN_ANGLE),
  }));
  for (let round = 0; round < ROUNDS; round++) relax(points, distances, 30 * 0.975 ** round);
  turnFlat(points);
  for (let round = 0; round < 40; round++) {
    fit(points, "x", width, round === 0);
    fit(points, "y", height, round === 0);
    part(points);
  }
  fit(points, "x", width);
  fit(points, "y", height);
  return points;
}

/** Floyd and Warshall's. Unconnected parts lie a little farther apart than the farthest connected ones. */
function distancesIn(count, pairs) {
  const table = Array.from({ length: count }, () => Array(count).fill(Infinity));
  for (const [one, other] of pairs) table[one][other] = table[other][one] = 1;
  for (const [via, onward] of table.entries()) {
    for (const row of table) onward.forEach((rest, end) => (row[end] = Math.min(row[end], row[via] + rest)));
  }
  const apart = Math.max(2, ...table.flat().filter(Number.isFinite)) * 0.6 + 1;
  return table.map((row) => row.map((distance) => (Number.isFinite(distance) ? distance : apart)));
}

function eachPair(points, visit) {
  for (let one = 0; one < points.length; one++) {
    for (let other = 0; other < one; other++) visit(points[one], points[other], one, other);
  }
}

function push(one, other, dx, dy) {
  one.x += dx;
  one.y += dy;
  other.x -= dx;
  other.y -= dy;
}

/** One step of gradient descent on the stress. */
function relax(points, distances, rate) {
  eachPair(points, (one, other, row, column) => {
    const [dx, dy, wanted] = [one.x - other.x, one.y - other.y, distances[row][column]];
    const length = Math.hypot(dx, dy) || 1e-6;
    const share = (Math.min(rate / wanted ** 2, 1) * (wanted - length)) / length / 2;
    push(one, other, dx * share, dy * share);
  });
}

/** So that the longest axis lies across the page. */
function turnFlat(points) {
  const mean = (of) => points.reduce((total, point) => total + of(point), 0) / points.length;
  const [cx, cy] = [mean(({ x }) => x), mean(({ y }) => y)];
  const angle =
    Math.atan2(
      2 * mean(({ x, y }) => (x - cx) * (y - cy)),
      mean(({ x, y }) => (x - cx) ** 2 - (y - cy) ** 2),
    ) / 2;
  const [cos, sin] = [Math.cos(angle), Math.sin(angle)];
  for (const point of points)
    [point.x, point.y] = [point.x * cos + point.y * sin, point.y * cos - point.x * sin];
}

/** Centres the points, and shrinks them to the size. With `grows` it also enlarges them, within reason. */
function fit(points, axis, size, grows = false) {
  const values = points.map((point) => point[axis]);
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const scale = Math.min(size / (high - low || 1), grows ? 220 : 1);
  for (const point of points) point[axis] = size / 2 + (point[axis] - (low + high) / 2) * scale;
}

/** Moves apart those whose labels would overlap. */
function part(points) {
  eachPair(points, (one, other) => {
    const [dx, dy] = [one.x - other.x, one.y - other.y || 0.01];
    const nearness = Math.hypot(dx / LABEL.width, dy / LABEL.height);
    if (nearness < 1) push(one, other, (dx * (1 / nearness - 1)) / 3, (dy * (1 / nearness - 1)) / 3);
  });
}
