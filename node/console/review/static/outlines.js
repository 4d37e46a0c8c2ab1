// Reshaping closed outlines. An outline is a list of points whose first is not repeated.

const MOST_POINTS = 600, SAME_PX = 0.5;

export const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);

const between = (a, b, share) => [a[0] + share * (b[0] - a[0]), a[1] + share * (b[1] - a[1])];

const sides = outline => outline.map((point, index) => [point, outline[(index + 1) % outline.length]]);

const length = outline => sides(outline).reduce((sum, side) => sum + distance(...side), 0);

export function area(outline) {
  return Math.abs(sides(outline).reduce((sum, [a, b]) => sum + a[0] * b[1] - a[1] * b[0], 0)) / 2;
}

// The same outline, with further points on its long sides, so that it can bend anywhere.
export function subdivided(outline) {
  const step = Math.max(2, (2 * length(outline)) / MOST_POINTS);
  return sides(outline).flatMap(([a, b]) => {
    const count = Math.max(1, Math.round(distance(a, b) / step));
    return Array.from({ length: count }, (_, index) => between(a, b, index / count));
  });
}

// Without the points that lie within half a pixel of the one before.
export function thinned(outline) {
  const step = Math.max(0.5, length(outline) / MOST_POINTS), kept = [outline[0]];
  for (const point of outline) if (distance(point, kept.at(-1)) >= step) kept.push(point);
  return kept;
}

export function nearest(outline, point) {
  const distances = outline.map(each => distance(each, point)), least = Math.min(...distances);
  return { index: distances.indexOf(least), apart: least };
}

export function distanceTo(shape, point) {
  return Math.min(...sides(shape).map(([a, b]) => {
    const along = (point[0] - a[0]) * (b[0] - a[0]) + (point[1] - a[1]) * (b[1] - a[1]);
    return distance(point, between(a, b, Math.min(Math.max(along / (distance(a, b) ** 2 || 1), 0), 1)));
  }));
}

// The point at `index` moves by `step`, and those within `reach` along the outline follow it in part.
export function pulled(outline, index, step, reach) {
  const whole = length(outline), along = [0];
  for (const side of sides(outline)) along.push(along.at(-1) + distance(...side));
  return outline.map((point, at) => {
    const apart = Math.abs(along[at] - along[index]);
    const share = Math.min(1, Math.min(apart, whole - apart) / Math.min(reach, whole / 3));
    const weight = (1 + Math.cos(Math.PI * share)) / 2;
    return [point[0] + weight * step[0], point[1] + weight * step[1]];
  });
}

// A stroke from the outline back to it replaces one of the two stretches between its ends: the larger area is kept.
export function spliced(outline, stroke) {
  const points = subdivided(outline), count = points.length;
  const [start, end] = [stroke[0], stroke.at(-1)].map(point => nearest(points, point).index);
  const back = way => Array.from(
    { length: (way * (start - end) + count) % count }, (_, at) => points[(end + way * at + count) % count]
  );
  const [one, other] = [[...stroke, ...back(1)], [...stroke, ...back(-1)]];
  return area(one) > area(other) ? one : other;
}

// One outline with the stretches that each of two readers has changed in `base`, or null if these meet.
export function combined(base, theirs, mine) {
  const isMoved = point => distanceTo(base, point) > SAME_PX;
  const points = subdivided(mine), start = points.findIndex(point => !isMoved(point));
  if (start < 0) return null;
  let outline = theirs, stretch = [];
  for (const point of [...points.slice(start), ...points.slice(0, start + 1)]) {
    stretch.push(point);
    if (isMoved(point)) continue;
    if (stretch.length > 2) outline = spliced(outline, stretch);
    stretch = [point];
  }
  const holdsBoth = [...subdivided(theirs), ...points].filter(isMoved).every(point => distanceTo(outline, point) < 3 * SAME_PX);
  return holdsBoth ? thinned(outline) : null;
}
