// The images of one finding: those that the server has drawn, and those that the page cuts from the scan.

import { ask, RETRY_MS } from "./server.js";
import { cross, dot, inPatient, minus, Scan, sum, times, unit } from "./space.js";
import { Viewport } from "./viewport.js";

const BONE_WINDOW = [400, 1500], SIDE_PX = 400, ONE_SIDE_MM = 320, SCOUT_MM = 170, TRACE_MM = 70;
// A caption, and the directions to the right and downwards.
const ORTHOGONAL = [["Axial. The patient’s right is on the left.", [1, 0, 0], [0, 1, 0]], ["Coronal", [1, 0, 0], [0, 0, -1]], ["Sagittal", [0, 1, 0], [0, 0, -1]]];

const centred = (middle, right, down, sideMm) => [
  minus(middle, times(sum(right, down), sideMm / 2)), times(right, sideMm / SIDE_PX), times(down, sideMm / SIDE_PX),
];

export class Views {
  // Whether the scouts are shown beside the section.
  moving = false;
  // The point through which the orthogonal views pass.
  at = null;
  #loaded = new Map();
  #cut = new Map();

  constructor(marks, onLoad) {
    Object.assign(this, { marks, onLoad });
  }

  // The viewports of a step, or an Error, or null until they are there. With `isHeld`, the scouts stay as they are.
  of(step, isHeld) {
    if (step === "place") return this.scan instanceof Scan ? this.#orthogonal() : this.scan;
    const { base, isStale } = this.marks;
    if (!base.tools.length) return Error(this.marks.now.section ? "Measuring…" : "There is no section to show.");
    const stored = (step ? Array.from({ length: base.views }, (_, view) => `&view=${view}`) : [""]).map(view => this.#image(view));
    if (!stored.every(each => each instanceof Viewport)) return stored.find(each => each instanceof Error) ?? this.#preview(step, isHeld);
    if (step) return stored;
    if (this.section !== stored[0]) this.section = stored[0].lookLike(this.section);
    return (isStale && this.#preview(step, isHeld)) || [this.section, ...this.#scouts(isHeld)];
  }

  get scan() {
    return this.#load(this.marks.finding.scan, address => ask(address, null, async answer => new Scan(await answer.arrayBuffer())));
  }

  // What failed to load is asked for again.
  retry() {
    for (const [address, value] of this.#loaded) if (value instanceof Error) this.#loaded.delete(address);
  }

  scroll(viewport, millimetres) {
    this.at = sum(this.at, times(viewport.normal, millimetres));
  }

  // Where the section and its axis cross a scout, or the other two views an orthogonal one.
  linesOn({ normal }, step) {
    const through = (point, direction, reach) => [-reach, reach].map(along => sum(point, times(direction, along)));
    if (step === "place") {
      const across = [[1, 0, 0], [0, 1, 0], [0, 0, 1]].filter(axis => !dot(axis, normal));
      return across.map(axis => ({ colour: "#ffffff30", points: through(this.at, axis, 2000) }));
    }
    const { section, shapes } = this.marks;
    return [
      { colour: "#ffd23c", points: through(section.notch_mm, unit(cross(section.lateral, normal)), TRACE_MM) },
      { colour: "#3cc8ff", points: [section.notch_mm, ...shapes.section_axis] },
    ];
  }

  #load(address, load) {
    if (this.#loaded.has(address)) return this.#loaded.get(address);
    this.#loaded.set(address, null);
    load(address).catch(error => error).then(value => {
      this.#loaded.set(address, value);
      if (value.transient) setTimeout(() => this.onLoad(this.retry()), RETRY_MS);
      this.onLoad();
    });
    return null;
  }

  #image(view) {
    const { finding, baseFor } = this.marks, address = `${finding.image}?guidance=${encodeURIComponent(JSON.stringify(baseFor))}`;
    for (const each of this.#loaded.keys()) if (each !== finding.scan && !each.startsWith(address)) this.#loaded.delete(each);
    return this.#load(address + view, Viewport.load);
  }

  #viewport(name, plane, image) {
    if (!this.#cut.has(name)) this.#cut.set(name, Viewport.blank({ size: [SIDE_PX, SIDE_PX], window: BONE_WINDOW, caption: name, plane, ...image }));
    return this.#cut.get(name).cut(this.scan, plane);
  }

  // The section as the reader moves it, until the node has outlined it.
  #preview(step, isHeld) {
    if (step || !this.section || !this.moving || !(this.scan instanceof Scan)) return null;
    const { section, base: { corner, pixel_mm } } = this.marks, { size, window } = this.section.image;
    const plane = [inPatient(section, corner), times(section.anterior, -pixel_mm), times(section.superior, -pixel_mm)];
    return [this.#viewport("section", plane, { size, window, caption: "", plane: null }).lookLike(this.section), ...this.#scouts(isHeld)];
  }

  #scouts(isHeld) {
    if (!this.moving || !(this.scan instanceof Scan)) return [];
    const { section } = this.marks, right = times(section.lateral, Math.sign(section.lateral[0])), middle = inPatient(section, [-10, 0, 0]);
    return [["Axial, anterior up", section.anterior], ["Coronal, superior up", section.superior]].map(
      ([name, up]) => (isHeld && this.#cut.get(name)) || this.#viewport(name, centred(middle, right, times(up, -1), SCOUT_MM)),
    );
  }

  #orthogonal() {
    const [low, high] = this.scan.bounds, { side } = this.marks, spare = Math.max(0, high[0] - low[0] - ONE_SIDE_MM);
    if (side === "R") high[0] -= spare;
    if (side === "L") low[0] += spare;
    const middle = times(sum(low, high), 0.5), extent = minus(high, low);
    this.at = (this.at ?? middle).map((value, axis) => Math.min(Math.max(value, low[axis]), high[axis]));
    return ORTHOGONAL.map(([name, right, down]) => {
      const normal = cross(right, down), sides = [right, down].map(axis => Math.abs(dot(extent, axis))), longest = Math.max(...sides);
      const plane = centred(sum(middle, times(normal, dot(minus(this.at, middle), normal))), right, down, longest);
      return this.#viewport(name, plane, { focus: [-1, 1].map(end => sides.map(side => (SIDE_PX / 2) * (1 + (end * side) / longest))) });
    });
  }
}
