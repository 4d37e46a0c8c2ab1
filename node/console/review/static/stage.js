// The image with its marks, and what the pointer does there.

import { area, distance, distanceTo, nearest, pulled, spliced, subdivided, thinned } from "./outlines.js";

// In pixels of the screen.
const GRAB = 14, CLICK = 4, PULL = 45, NEAR = 60;
// A point that lies further off a view that scrolls is not shown on it.
const DEPTH_MM = 4;

function svg(name, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  element.append(...children);
  return element;
}

export class Stage {
  showsMarks = true;
  showsTissues = true;
  drawing = false;
  stroke = [];
  lines = [];
  tools = [];

  // `onChange` is called whenever a mark has moved, or another has been selected. `onWheel` says whether
  // it has used the wheel, which otherwise zooms.
  constructor(element, number, onChange, onWheel) {
    this.number = number;
    this.element = element;
    this.onChange = onChange;
    element.addEventListener("pointerdown", event => this.viewport && this.#press(event));
    element.addEventListener("pointermove", event => this.viewport && this.#move(event));
    element.addEventListener("pointerup", event => this.#release(event));
    element.addEventListener("pointercancel", () => {
      this.gesture = null;
      this.onChange();
    });
    element.addEventListener("dblclick", () => this.closeStroke() || (this.viewport?.image.plane && !this.#places && this.#enlarge()));
    element.addEventListener("contextmenu", event => event.preventDefault());
    element.addEventListener("wheel", event => {
      event.preventDefault();
      const pixels = (event.deltaY || event.deltaX) * (event.deltaMode ? 30 : 1);
      if (onWheel(this, event, pixels)) return;
      this.viewport?.zoomBy(Math.exp(-pixels / (event.ctrlKey ? 100 : 500)), this.#at(event));
      this.draw();
    }, { passive: false });
    new ResizeObserver(() => this.draw()).observe(element);
  }

  // It shows the `tools`' marks.
  show(viewport, marks, tools) {
    if (viewport !== this.viewport) Object.assign(this, { viewport, gesture: null, stroke: [], drawing: false });
    Object.assign(this, { marks, tools });
    viewport?.attach(this.element.querySelector("canvas"));
    this.draw();
  }

  draw() {
    this.frame ??= requestAnimationFrame(() => {
      this.frame = null;
      if (!this.viewport) return;
      this.viewport.draw(this.showsMarks && this.showsTissues && !this.marks.now.rejected);
      this.element.querySelector("svg").replaceChildren(...(this.showsMarks ? this.#graphics() : []));
      const [level, width] = this.viewport.look.window.map(Math.round);
      this.element.querySelector(".window").textContent = `W ${width}  L ${level}`;
      this.element.querySelector(".corner").textContent = this.viewport.image.caption;
      this.element.classList.toggle("placing", this.#places);
    });
  }

  nudge(step) {
    if (!this.hasSelected || this.marks.tool.outline || !this.marks.shape) return this.viewport.panBy(step.map(each => -20 * each));
    const [from, to] = [[0, 0], step.map(each => 2 * each)].map(point => this.viewport.toImage(point));
    this.marks.begin();
    this.marks.put([this.viewport.within(this.marks.shape[0].map((value, axis) => value + to[axis] - from[axis]))]);
  }

  // Whether a stroke was under way. One that starts or ends near the outline is a stretch of that, even if
  // it just misses. A loop is a new outline, unless it is too small for that.
  closeStroke() {
    if (!this.stroke.length) return false;
    const { stroke, marks: { shape } } = this, ends = this.#onScreen([stroke[0], stroke.at(-1)]);
    const isNear = shape && ends.some(end => distanceTo(this.#onScreen(shape), end) < NEAR);
    const isStretch = isNear && (distance(...ends) > NEAR || area(stroke) < area(shape) / 4);
    if (thinned(stroke).length > (isStretch ? 1 : 2)) {
      this.marks.begin();
      this.marks.put(thinned(isStretch ? spliced(shape, stroke) : stroke));
      this.marks.selected = this.marks.missing?.key ?? this.marks.selected;
    }
    this.dropStroke();
    this.onChange();
    return true;
  }

  dropStroke() {
    this.stroke = [];
    this.drawing = false;
  }

  get hasSelected() {
    return this.tools.includes(this.marks.tool);
  }

  get #places() {
    // A point is first set on the view that gives its depth.
    const isFirstView = (this.marks.tool?.views?.[0] ?? this.number) === this.number;
    return this.hasSelected && isFirstView && Boolean(!this.marks.shape || this.drawing || this.stroke.length);
  }

  get #shapes() {
    const { shapes } = this.marks, isShown = tool => tool.step !== "place" || this.viewport.depthOf(shapes[tool.key][0]) < DEPTH_MM;
    return Object.fromEntries(this.tools.filter(tool => shapes[tool.key] && isShown(tool)).map(({ key }) => [key, shapes[key]]));
  }

  #enlarge() {
    this.element.classList.toggle("large");
    this.viewport.home();
    this.draw();
  }

  #at(event) {
    const box = this.element.getBoundingClientRect();
    return [event.clientX - box.left, event.clientY - box.top];
  }

  #onImage(screen) {
    return this.viewport.within(this.viewport.toImage(screen, this.marks.tool.outline));
  }

  #onScreen(points) {
    return points.map(point => this.viewport.toScreen(point));
  }

  // The mark under the pointer. Where two outlines run together, the selected one wins, and so does a point on one.
  #hit(at) {
    const apart = ([key, points]) => distanceTo(this.#onScreen(points), at) - 3 * (key === this.marks.selected) - 6 * (points.length === 1);
    const near = Object.entries(this.#shapes).filter(shape => this.showsMarks && apart(shape) < GRAB);
    return near.sort((a, b) => apart(a) - apart(b))[0]?.[0];
  }

  #press(event) {
    const start = this.#at(event), hit = this.#hit(start);
    this.element.setPointerCapture(event.pointerId);
    this.pressed = { start, last: start, moved: false };
    if (event.button === 2) this.gesture = { move: (_, step) => this.viewport.windowBy(step) };
    else if (event.button === 1) this.gesture = this.#pan();
    else if (this.hasSelected && this.marks.tool.outline && (this.#places || event.shiftKey)) this.gesture = this.#trace(start);
    else if (hit && this.#places) this.gesture = this.#dragOrPlace(hit, start);
    else if (hit) this.gesture = this.#drag(hit, start);
    else this.gesture = this.#pan(() => this.#place(start));
    this.onChange();
  }

  #move(event) {
    const at = (this.pointer = this.#at(event));
    if (!this.gesture) {
      this.element.classList.toggle("grabbing", Boolean(this.#hit(at)));
      return this.stroke.length && this.draw();
    }
    const { start, last, moved } = this.pressed;
    if (!moved && distance(at, start) < CLICK) return;
    if (!moved) this.gesture.begin?.();
    this.pressed = { start, last: at, moved: true };
    this.gesture.move(at, [at[0] - last[0], at[1] - last[1]]);
    this.draw();
  }

  #release(event) {
    if (!this.gesture) return;
    const { click, end } = this.gesture;
    this.gesture = null;
    if (!this.pressed.moved) click?.();
    end?.(this.#at(event));
    this.onChange();
  }

  #pan(click) {
    return { click, move: (_, step) => this.viewport.panBy(step) };
  }

  #place(at) {
    if (!this.#places) return;
    this.marks.begin();
    this.marks.put([this.#onImage(at)]);
    this.marks.selected = this.marks.missing?.key ?? this.marks.selected;
  }

  // The point that is asked for may lie close to another. A click sets it, and a drag moves the other.
  #dragOrPlace(key, start) {
    const wanted = this.marks.selected, drag = this.#drag(key, start);
    const end = () => {
      this.marks.selected = wanted;
      if (!this.pressed.moved) this.#place(start);
    };
    return { ...drag, end };
  }

  #drag(key, start) {
    this.marks.selected = key;
    const { viewport } = this, isOutline = this.marks.tool.outline, grabbed = viewport.toImage(start, isOutline);
    const before = isOutline ? subdivided(this.marks.shape) : this.marks.shape;
    return {
      begin: () => this.marks.begin(),
      move: at => {
        const step = viewport.toImage(at, isOutline).map((value, axis) => value - grabbed[axis]);
        const reach = (PULL + 1.5 * distance(at, start)) / viewport.look.zoom;
        const points = isOutline
          ? thinned(pulled(before, nearest(before, grabbed).index, step, reach))
          : [before[0].map((value, axis) => value + step[axis])];
        this.marks.put(points.map(point => viewport.within(point)));
        this.onChange();
      },
    };
  }

  // Clicks add corners and drags add a curve, until the line closes or returns to the outline that it left.
  #trace(start) {
    this.stroke.push(this.#onImage(start));
    return {
      move: at => this.stroke.push(this.#onImage(at)),
      end: at => {
        const line = this.#onScreen(this.stroke), { shape } = this.marks;
        const touches = point => shape && distanceTo(this.#onScreen(shape), point) < GRAB;
        if (line.every(point => distance(point, line[0]) < 2 * GRAB)) return;
        if (distance(at, line[0]) < GRAB || (touches(line[0]) && touches(at))) this.closeStroke();
      },
    };
  }

  *#graphics() {
    const path = points => this.#onScreen(points).join(" ");
    const { base, finding, selected } = this.marks, shapes = this.#shapes;
    for (const line of this.lines) yield svg("polyline", { class: "line", stroke: line.colour, points: path(line.points) });
    for (const tool of this.tools) {
      const points = shapes[tool.key], proposed = base.automatic.shapes[tool.key];
      if (proposed && String(proposed) !== String(points)) {
        const [cx, cy] = this.viewport.toScreen(proposed[0]);
        yield tool.outline
          ? svg("polygon", { class: "proposed", points: path(proposed) })
          : svg("circle", { class: "proposed dot", cx, cy, r: 2.5 });
      }
      const theirs = tool.key === this.marks.dispute && (finding.marks.shapes[tool.key] ?? proposed);
      if (theirs?.length) yield svg("polygon", { class: tool.outline ? "theirs" : "theirs dot", points: path([...theirs, theirs[0]]) });
      if (!points) continue;
      const attributes = { class: tool.key === selected ? "mark selected" : "mark", "data-mark": tool.key };
      const onScreen = this.#onScreen(points);
      const [x, y] = [0, 1].map(axis => onScreen.reduce((sum, point) => sum + point[axis], 0) / points.length);
      yield tool.outline
        ? svg("polygon", { ...attributes, points: path(points) })
        : svg("circle", { ...attributes, cx: x, cy: y, r: 8 });
      if (!tool.outline) yield svg("circle", { class: "centre", cx: x, cy: y, r: 1.2 });
      yield svg("text", tool.outline ? { x, y } : { x: x + 16, y: y - 11 }, tool.text ?? String(this.marks.tools.indexOf(tool) + 1));
    }
    if (this.stroke.length) yield svg("polyline", { class: "stroke", points: `${path(this.stroke)} ${this.pointer ?? ""}` });
  }
}
