// An image on a canvas, with zoom, pan and window. Points are [column, row] in the stored image's pixels,
// or in the patient if the image has a `plane`.

import { ask } from "./server.js";
import { cross, dot, minus, sum, times, unit } from "./space.js";

const NO_DATA = 0, WHITE = 65535, HU_RANGE = [-1100, 3100];
const TISSUES = [null, [230, 110, 0, 130], [250, 240, 80, 170], [226, 170, 226, 190]];

export class Viewport {
  static load(address) {
    return ask(address, null, async answer => new Viewport(
      JSON.parse(answer.headers.get("X-Image")), new Uint16Array(await answer.arrayBuffer()),
    ));
  }

  static blank(image) {
    return new Viewport({ sent_size: image.size, aspect: 1, range: HU_RANGE, ...image }, new Uint16Array(image.size[0] * image.size[1]));
  }

  constructor(image, values) {
    this.image = image;
    this.values = values;
    this.grey = new OffscreenCanvas(...image.sent_size);
    this.tissues = null;
    this.look = { inverted: false, window: image.window };
  }

  // From now on both have the same zoom, pan and window.
  lookLike(other) {
    this.look = other?.look ?? this.look;
    return this;
  }

  cut(scan, plane) {
    if (String(plane) === String(this.cutAt)) return this;
    const [low, high] = HU_RANGE, { values } = this;
    scan.cut(plane, this.image.size, (at, hu) => (values[at] = Math.min(Math.max((WHITE * (hu - low)) / (high - low), 1), WHITE)));
    this.image.plane &&= plane;
    this.cutAt = plane;
    this.painted = null;
    return this;
  }

  get normal() {
    return unit(cross(...this.image.plane.slice(1)));
  }

  // How far a point in the patient lies off the image.
  depthOf(point) {
    return Math.abs(dot(minus(point, this.image.plane[0]), this.normal));
  }

  attach(canvas) {
    this.canvas = canvas;
    if (!this.look.centre) this.home();
  }

  get size() {
    return [this.canvas.clientWidth, this.canvas.clientHeight];
  }

  get scale() {
    return [this.look.zoom, this.look.zoom * this.image.aspect];
  }

  toScreen(point) {
    const { scale, size } = this;
    if (point.length === 3) {
      const [first, ...steps] = this.image.plane;
      point = steps.map(step => dot(minus(point, first), step) / dot(step, step));
    }
    return point.map((value, axis) => (value - this.look.centre[axis]) * scale[axis] + size[axis] / 2);
  }

  // An outline is in pixels on any image.
  toImage(point, inPixels) {
    const { scale, size } = this;
    const { plane } = this.image, [x, y] = point.map((value, axis) => (value - size[axis] / 2) / scale[axis] + this.look.centre[axis]);
    return plane && !inPixels ? sum(plane[0], times(plane[1], x), times(plane[2], y)) : [x, y];
  }

  // The nearest point on the image.
  within(point) {
    return point.length === 3 ? point : point.map((value, axis) => Math.min(Math.max(value, 0), this.image.size[axis] - 1));
  }

  fit([low, high]) {
    const [width, height] = this.size;
    this.look.centre = [(low[0] + high[0]) / 2, (low[1] + high[1]) / 2];
    this.look.zoom = Math.min(width / (high[0] - low[0]), height / (high[1] - low[1]) / this.image.aspect);
  }

  home() {
    this.fit(this.image.focus ?? [[0, 0], this.image.size]);
  }

  whole() {
    this.fit([[0, 0], this.image.size]);
  }

  // What lies under `anchor` on the screen stays there.
  zoomBy(factor, anchor = this.size.map(side => side / 2)) {
    const fixed = this.toImage(anchor);
    this.look.zoom = Math.min(Math.max(this.look.zoom * factor, 100 / Math.max(...this.image.size)), 40);
    this.panBy(this.toScreen(fixed).map((value, axis) => anchor[axis] - value));
  }

  panBy(step) {
    this.look.centre = this.look.centre.map((value, axis) => value - step[axis] / this.scale[axis]);
  }

  // As in most viewers: to the right widens the window, and downwards darkens the image.
  windowBy([right, down]) {
    const [level, width] = this.look.window, [low, high] = this.image.range;
    const widened = Math.min(Math.max(width * Math.exp(right / 250), (high - low) / 500), 4 * (high - low));
    this.setWindow(level + (down * width) / 400, widened);
  }

  invert() {
    this.look.inverted = !this.look.inverted;
  }

  setWindow(level, width) {
    this.look.window = [level, width];
  }

  // `runs` are pairs of a tissue's number and a count of pixels, row after row.
  setTissues(runs) {
    if (runs === this.runs) return;
    Object.assign(this, { runs, tissues: null });
    if (!runs) return;
    const pixels = new ImageData(...this.image.size), words = new Uint32Array(pixels.data.buffer);
    let at = 0;
    for (const [tissue, count] of runs) {
      if (tissue) words.fill(new Uint32Array(Uint8Array.from(TISSUES[tissue]).buffer)[0], at, at + count);
      at += count;
    }
    this.tissues = new OffscreenCanvas(...this.image.size);
    this.tissues.getContext("2d").putImageData(pixels, 0, 0);
  }

  draw(withTissues) {
    if (this.painted !== String([this.look.window, this.look.inverted])) this.#applyWindow();
    const density = devicePixelRatio, context = this.canvas.getContext("2d");
    [this.canvas.width, this.canvas.height] = this.size.map(side => Math.round(side * density));
    const [x, y] = this.scale, corner = this.toScreen([-0.5, -0.5]);
    context.setTransform(density * x, 0, 0, density * y, density * corner[0], density * corner[1]);
    context.drawImage(this.grey, 0, 0, ...this.image.size);
    if (withTissues && this.tissues) context.drawImage(this.tissues, 0, 0);
  }

  #applyWindow() {
    const [level, width] = this.look.window, [low, high] = this.image.range;
    const table = new Uint32Array(WHITE + 1), bytes = new Uint8ClampedArray(table.buffer);
    for (let stored = NO_DATA + 1; stored <= WHITE; stored++) {
      const share = (low + ((high - low) * stored) / WHITE - level) / width + 0.5;
      bytes.fill(255 * (this.look.inverted ? 1 - share : share), 4 * stored, 4 * stored + 3);
      bytes[4 * stored + 3] = 255;
    }
    const pixels = new ImageData(...this.image.sent_size), words = new Uint32Array(pixels.data.buffer);
    for (let index = 0; index < words.length; index++) words[index] = table[this.values[index]];
    this.grey.getContext("2d").putImageData(pixels, 0, 0);
    this.painted = String([this.look.window, this.look.inverted]);
  }
}
