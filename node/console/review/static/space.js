// The patient's space: vectors in LPS millimetres, the section's frame, and planes cut from a scan's voxels.

export const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
export const times = (vector, factor) => vector.map(value => value * factor);
export const sum = (...vectors) => vectors.reduce((a, b) => a.map((value, axis) => value + b[axis]));
export const minus = (a, b) => sum(a, times(b, -1));
export const cross = (a, b) => [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];
export const unit = vector => times(vector, 1 / Math.hypot(...vector));

const AXIS_MM = 50, NO_DATA = -32768;

// A section is moved by two handles, and placed anew by the landmarks from which the server builds it.
export const HANDLES = [{ key: "section_notch", text: "Notch" }, { key: "section_axis", text: "Axis" }].map(tool => ({ ...tool, step: "scout" }));
export const LANDMARKS = [
  ["notch", "Spinoglenoid notch", "the free edge of the spine’s base, behind the glenoid’s neck"],
  ["groove_lateral", "Fossa’s floor, lateral", "the deepest point of the supraspinous fossa, 1 cm medial to the notch"],
  ["groove_medial", "Fossa’s floor, medial", "its deepest point about 5 cm medial to the notch"],
  ["trigonum", "Trigonum", "where the spine meets the medial border, or the most medial bone there that the scan holds"],
  ["inferior_angle", "Inferior angle", "or the lowest point of the blade that the scan holds"],
].map(([key, label, help]) => ({ key, label, help, needed: true, step: "place" }));

export function inPatient(section, [lateral, anterior, superior]) {
  return sum(section.notch_mm, times(section.lateral, lateral), times(section.anterior, anterior), times(section.superior, superior));
}

export function handles(section) {
  return { section_notch: [section.notch_mm], section_axis: [inPatient(section, [-AXIS_MM, 0, 0])] };
}

// The notch carries the section along, and the point on the axis tilts it about the notch.
export function withHandle(section, key, point) {
  if (key === "section_notch") return { ...section, notch_mm: point };
  const lateral = unit(minus(section.notch_mm, point));
  if (!(dot(lateral, section.lateral) > 0.5)) return section;
  const square = (vector, ...others) => unit(minus(vector, sum(...others.map(other => times(other, dot(vector, other))))));
  const anterior = square(section.anterior, lateral);
  return { ...section, lateral, anterior, superior: square(section.superior, lateral, anterior) };
}

export class Scan {
  constructor(buffer) {
    const head = [...new Float64Array(buffer, 0, 15)];
    this.shape = head.slice(0, 3);
    this.toIndex = [3, 7, 11].map(at => head.slice(at, at + 4));
    this.hu = new Int16Array(buffer, 8 * head.length);
  }

  // The lowest and the highest coordinates of its corners.
  get bounds() {
    const [a, b, c] = this.toIndex, edges = [cross(b, c), cross(c, a), cross(a, b)].map(edge => times(edge, 1 / dot(a, cross(b, c))));
    const end = pick => sum(...edges.map((edge, axis) => edge.map(
      value => pick(-this.toIndex[axis][3] * value, (this.shape[axis] - 1 - this.toIndex[axis][3]) * value),
    )));
    return [end(Math.min), end(Math.max)];
  }

  // A `plane` is its first pixel, and the steps to the right and downwards. Calls `put` with each pixel's HU, or NaN.
  cut([first, right, down], [width, height], put) {
    const { hu, shape: [slices, rows, columns] } = this, area = rows * columns;
    const [start, across, along] = [first, right, down].map(vector => this.toIndex.map(row => dot(row, vector) + (vector === first ? row[3] : 0)));
    const inRow = (at, share) => (hu[at] === NO_DATA || hu[at + 1] === NO_DATA ? NaN : hu[at] + share * (hu[at + 1] - hu[at]));
    const inSlice = (at, y, x) => (1 - y) * inRow(at, x) + y * inRow(at + columns, x);
    for (let row = 0; row < height; row++) {
      for (let column = 0; column < width; column++) {
        const z = start[0] + column * across[0] + row * along[0], k = Math.floor(z);
        const y = start[1] + column * across[1] + row * along[1], j = Math.floor(y);
        const x = start[2] + column * across[2] + row * along[2], i = Math.floor(x);
        const isInside = k >= 0 && j >= 0 && i >= 0 && k < slices - 1 && j < rows - 1 && i < columns - 1, at = k * area + j * columns + i;
        put(row * width + column, isInside ? (1 - z + k) * inSlice(at, y - j, x - i) + (z - k) * inSlice(at + area, y - j, x - i) : NaN);
      }
    }
  }
}
