// One finding's marks, as the reader changes them. A shape is an outline, or a list of one point.
// `now` holds only the changes to the node's `base`. A shape without points has been removed.

import { combined } from "./outlines.js";
import { HANDLES, handles, LANDMARKS, minus, sum, withHandle } from "./space.js";

// `clicks` are the landmarks of a section that is being placed. They stay on the page.
const UNCHANGED = { side: null, shapes: {}, rejected: "", glenoid_rejected: "", section: null, arm: null, view: null, overruled: [], clicks: null };

export const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);
const only = (shapes, test) => Object.fromEntries(Object.entries(shapes).filter(([, points]) => test(points)));
const flat = ({ shapes, ...others }) => ({ ...others, ...shapes });

// The shapes, and other fields such as the side, in which two sets of marks differ.
function differences(...both) {
  const [one, other] = both.map(flat);
  return Object.keys({ ...one, ...other }).filter(key => !same(one[key], other[key]));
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
    this.now = finding.marks = { ...UNCHANGED, ...finding.marks };
    this.rebase(finding.base);
    this.open(this.steps[0]);
  }

  get sent() {
    return { ...this.now, clicks: undefined };
  }

  // What the networks have to measure again for.
  get guidance() {
    const { section, arm, overruled } = this.now;
    return this.finding.kind === "ct" ? { section, arm, overruled } : {};
  }

  rebase(base) {
    Object.assign(this, { base, baseFor: this.guidance });
    this.firstSection ??= base.section;
  }

  get isBased() {
    return same(this.baseFor, this.guidance);
  }

  // Whether the section has moved since the node outlined it.
  get isStale() {
    return !same(this.baseFor.section, this.guidance.section);
  }

  get section() {
    return this.now.section ?? this.base.section;
  }

  get side() {
    return this.now.side ?? this.base.automatic.side;
  }

  get steps() {
    if (this.now.clicks || (this.finding.can_measure_again && !this.section)) return ["place"];
    return this.base.views ? ["", "glenoid"] : [""];
  }

  open(step) {
    this.step = step;
    this.selected = this.missing?.key ?? null;
  }

  get tools() {
    return this.step === "place" ? LANDMARKS : this.base.tools.filter(tool => tool.step === this.step);
  }

  get tool() {
    return [...this.tools, ...HANDLES].find(tool => tool.key === this.selected);
  }

  get shapes() {
    const { base, now, section } = this, proposed = this.isStale || this.#isAnotherView ? {} : base.automatic.shapes;
    return only({ ...proposed, ...now.shapes, ...now.clicks, ...(section && handles(section)) }, points => points?.length);
  }

  get shape() {
    return this.shapes[this.selected];
  }

  // The next mark that the reader has to place.
  get missing() {
    const { shapes } = this;
    return this.#isAnotherView ? undefined : this.tools.find(tool => tool.needed && !shapes[tool.key]);
  }

  get #isAnotherView() {
    return ["axillary", "y"].includes(this.now.view);
  }

  // The field that holds the reason for which this step is rejected.
  get rejection() {
    return this.step === "glenoid" && !this.now.rejected ? "glenoid_rejected" : "rejected";
  }

  get changed() {
    return differences(this.finding.marks, this.now).length > 0;
  }

  isChangedIn(step) {
    const isGlenoid = key => key === "glenoid_rejected" || this.base.tools.some(tool => tool.key === key && tool.step);
    return differences(this.finding.marks, this.now).some(key => isGlenoid(key) === (step === "glenoid"));
  }

  get draft() {
    return { opened: this.finding.marks, now: this.now, disputes: this.disputes };
  }

  // Lay a draft's changes over the marks, which another reader may have changed since.
  resume({ opened, now, disputes }) {
    const theirs = this.finding.marks, own = differences(opened, now), others = differences(opened, theirs);
    // Outlines belong to their section, so changes on two sections cannot be mixed.
    const isApart = own.length && others.length && !same(now.section, theirs.section);
    const isAtOdds = own.length && others.length && now.rejected !== theirs.rejected;
    const disputed = isApart ? ["section"] : [...(isAtOdds ? ["rejected"] : []), ...own.filter(key => others.includes(key))];
    this.change(isApart ? now : taking(theirs, now, [...disputed, ...own]));
    for (const key of disputed) {
      const shapes = [opened, theirs, now].map(marks => marks.shapes[key] ?? this.base.automatic.shapes[key]);
      disputes[key] = shapes.every(shape => shape?.length > 2) ? combined(...shapes) : null;
    }
    this.disputes = Object.fromEntries(Object.entries(disputes).filter(([key]) => differences(theirs, this.now).includes(key)));
    this.open(this.steps[0]);
  }

  get dispute() {
    return Object.keys(this.disputes)[0];
  }

  // Keep "theirs", "mine" or "both". Their verdict on the whole finding ends every dispute.
  choose(whose) {
    const { dispute: key, finding } = this, isWhole = ["rejected", "section"].includes(key) && whose === "theirs";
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
    const own = this.tools.map(tool => tool.key);
    this.change(this.step === "glenoid" ? taking(this.now, UNCHANGED, [...own, "glenoid_rejected"]) : UNCHANGED);
    this.open(this.step);
  }

  // The node's own value is no change. The field `overruled` holds several values.
  set(field, value, proposed) {
    const { overruled } = this.now, others = overruled.filter(code => code !== value);
    if (field === "overruled") this.change({ overruled: overruled.includes(value) ? others : [...others, value].sort(), rejected: "" });
    else this.change({ [field]: value === proposed || (!proposed && field !== "side" && value === this.now[field]) ? null : value, rejected: "" });
    if (this.#isAnotherView) this.now = { ...this.now, shapes: {}, overruled: [] };
    if (field === "view") this.open(this.step);
  }

  // Outlines are left behind with their section. The marks on the bones stay.
  moveSection(section) {
    this.now = { ...this.now, section, shapes: only(this.now.shapes, points => points[0]?.length === 3), clicks: null, rejected: "" };
  }

  // Without points, the selected shape is removed. Whoever corrects a finding no longer rejects it.
  put(points) {
    const { tool, now, shapes, shape } = this;
    this.moved = tool.key;
    if (tool.step === "scout") return points && this.moveSection(withHandle(this.section, tool.key, points[0]));
    if (tool.step === "place") return void (this.now = { ...now, clicks: { ...now.clicks, [tool.key]: points }, rejected: "" });
    const put = { [tool.key]: points ?? (this.base.automatic.shapes[tool.key] && []) };
    if (shape && points && shapes[tool.carries]) put[tool.carries] = [sum(shapes[tool.carries][0], minus(points[0], shape[0]))];
    const view = this.#isAnotherView ? null : now.view;
    this.now = { ...taking(now, { shapes: put }, Object.keys(put)), view, rejected: "", [this.rejection]: "" };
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
