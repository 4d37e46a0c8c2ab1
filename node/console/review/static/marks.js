// One finding's marks, as the reader changes them. A shape is an outline, or a list of one point.

import { combined } from "./outlines.js";

const flat = ({ shapes, ...others }) => ({ ...others, ...shapes });

// The shapes, and other fields such as the side, in which two sets of marks differ.
function differences(...both) {
  const [one, other] = both.map(flat);
  return Object.keys({ ...one, ...other }).filter(key => String(one[key]) !== String(other[key]));
}

// `marks`, with these shapes and fields as `source` has them.
function taking(marks, source, keys) {
  const taken = { ...marks, shapes: { ...marks.shapes } };
  for (const key of keys) {
    if (key in marks) taken[key] = source[key];
    else if (source.shapes[key]) taken.shapes[key] = source.shapes[key];
    else delete taken.shapes[key];
  }
  return taken;
}

export class Marks {
  // What this reader and another have both changed. An outline that holds both changes comes with it, if there is one.
  disputes = {};
  // The mark to which its neighbours give way.
  moved = null;
  #undone = [];
  #done = [];

  constructor(finding) {
    this.finding = finding;
    this.now = finding.marks;
    this.selected = this.missing?.key ?? null;
  }

  get tool() {
    return this.finding.tools.find(tool => tool.key === this.selected);
  }

  get shape() {
    return this.now.shapes[this.selected];
  }

  // The next mark that the reader has to place.
  get missing() {
    return this.finding.tools.find(tool => tool.needed && !this.now.shapes[tool.key]);
  }

  get changed() {
    return differences(this.finding.marks, this.now).length > 0;
  }

  get draft() {
    return { opened: this.finding.marks, now: this.now, disputes: this.disputes };
  }

  // Lay a draft's changes over the marks, which another reader may have changed since.
  resume({ opened, now, disputes }) {
    const theirs = this.finding.marks, own = differences(opened, now), others = differences(opened, theirs);
    const isAtOdds = own.length && others.length && now.rejected !== theirs.rejected;
    const disputed = [...(isAtOdds ? ["rejected"] : []), ...own.filter(key => others.includes(key))];
    this.change(taking(theirs, now, [...disputed, ...own]));
    for (const key of disputed) {
      const shapes = [opened, theirs, now].map(marks => marks.shapes[key]);
      disputes[key] = shapes.every(shape => shape?.length > 2) ? combined(...shapes) : null;
    }
    this.disputes = Object.fromEntries(Object.entries(disputes).filter(([key]) => differences(theirs, this.now).includes(key)));
    this.selected = this.missing?.key ?? null;
  }

  get dispute() {
    return Object.keys(this.disputes)[0];
  }

  // Keep "theirs", "mine" or "both". Their verdict on the whole finding ends every dispute.
  choose(whose) {
    const { dispute: key, finding } = this, isWhole = key === "rejected" && whose === "theirs";
    if (whose === "theirs") this.change(isWhole ? finding.marks : taking(this.now, finding.marks, [key]));
    if (whose === "both") this.change({ shapes: { ...this.now.shapes, [key]: this.disputes[key] } });
    if (isWhole) this.disputes = {};
    delete this.disputes[key];
  }

  get canUndo() {
    return this.#done.length > 0;
  }

  // Call once before each step that can be undone, such as a whole drag.
  begin() {
    this.#done.push(this.now);
    this.#undone = [];
  }

  change(changes) {
    this.begin();
    this.now = { ...this.now, ...changes };
    this.moved = null;
  }

  reset() {
    this.change(this.finding.automatic);
    this.selected = this.missing?.key ?? null;
  }

  // Without points, the selected shape is removed. Whoever corrects a finding no longer rejects it.
  put(points) {
    this.now = { ...taking(this.now, { shapes: { [this.selected]: points } }, [this.selected]), rejected: "" };
    this.moved = this.selected;
  }

  // The neighbours that have given way belong to the step that pushed them.
  makeRoom(shapes) {
    this.now = { ...this.now, shapes: { ...this.now.shapes, ...shapes } };
  }

  undo() {
    this.#move(this.#done, this.#undone);
  }

  redo() {
    this.#move(this.#undone, this.#done);
  }

  #move(from, to) {
    if (!from.length) return;
    to.push(this.now);
    this.now = from.pop();
    this.moved = null;
    this.selected = this.missing?.key ?? this.selected;
  }
}
