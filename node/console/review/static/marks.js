// One finding's marks, as the reader changes them. A shape is an outline, or a list of one point.

export class Marks {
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

  // What differs from the marks that the page was opened with. A shape that was removed is null.
  get changes() {
    const { now } = this, opened = this.finding.marks, changes = {};
    for (const name of ["side", "rejected"]) if (now[name] !== opened[name]) changes[name] = now[name];
    for (const { key } of this.finding.tools) {
      if (String(now.shapes[key]) !== String(opened.shapes[key])) (changes.shapes ??= {})[key] = now.shapes[key] ?? null;
    }
    return changes;
  }

  get changed() {
    return Object.keys(this.changes).length > 0;
  }

  apply(changes) {
    const shapes = Object.entries({ ...this.now.shapes, ...changes.shapes }).filter(([, points]) => points);
    this.change({ ...changes, shapes: Object.fromEntries(shapes) });
    this.selected = this.missing?.key ?? null;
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
  }

  // Without points, the selected shape is removed.
  put(points) {
    const { [this.selected]: _, ...others } = this.now.shapes;
    this.now = { ...this.now, shapes: points ? { ...this.now.shapes, [this.selected]: points } : others };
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
    this.selected = this.missing?.key ?? this.selected;
  }
}
