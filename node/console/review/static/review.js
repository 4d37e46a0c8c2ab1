// The review page: its keys and buttons, and what it asks of the server. Every number comes from there.

import { Marks } from "./marks.js";
import { $, say, showMarks, showNumbers, showTabs } from "./panel.js";
import { Stage } from "./stage.js";
import { Viewport } from "./viewport.js";

const exam = JSON.parse(document.body.dataset.exam);
const stage = new Stage($("#stage"), refresh);
const all = exam.findings.map(finding => ({
  marks: new Marks(finding), measured: finding.measured, measuredFor: finding.marks, passed: false,
}));
let current, sending = false;

// Changes outlast a reload, a lost login and another reader's verdict, in this tab alone.
function restoreDrafts() {
  for (const { marks } of all) {
    const draft = sessionStorage.getItem(marks.finding.draft);
    if (draft) marks.apply(JSON.parse(draft));
  }
  return all.some(({ marks }) => marks.changed) ? "Your unsaved changes are shown." : "";
}

function keepDraft(marks) {
  if (marks.changed) sessionStorage.setItem(marks.finding.draft, JSON.stringify(marks.changes));
  else sessionStorage.removeItem(marks.finding.draft);
}

function leave(address, message = "", kind = "message") {
  sessionStorage.setItem(kind, message);
  location.assign(address);
}

async function post(address, body) {
  const headers = { "Content-Type": "application/json", "X-Token": exam.token };
  const answer = await fetch(address, { method: "POST", headers, body: JSON.stringify(body) }).catch(() => null);
  if (answer?.ok) return answer.headers.get("Content-Type") === "image/png" ? answer.blob() : answer.json();
  const content = await answer?.json().catch(() => null);
  if (answer?.status === 401 || answer?.status === 412) leave(location.href, content?.error, "fault");
  throw new Error(content?.error ?? "The server does not answer. Your changes are kept on this page.");
}

// One request at a time, and always for the newest marks, so that a drag never builds up a queue.
async function measure(one) {
  if (one.asking || one.measuredFor === one.marks.now) return;
  const asked = one.marks.now;
  one.asking = post(one.marks.finding.measure, asked).catch(error => ({ fault: error.message }));
  Object.assign(one, { measured: await one.asking, measuredFor: asked, asking: null });
  if (one === current) showMeasured();
  await measure(one);
}

function showMeasured() {
  showNumbers(current.measured);
  stage.viewport?.setTissues(current.measured.tissues);
  stage.lines = current.measured.lines ?? [];
  refresh();
}

function refresh() {
  const { marks } = current, isLast = !nextToSee();
  const isNew = marks.finding.blind || all.some(each => each.marks.changed);
  keepDraft(marks);
  measure(current);
  showTabs(all, current);
  showMarks(marks);
  $("#numbers").ariaBusy = current.measuredFor !== marks.now;
  $("[data-command=draw]").ariaPressed = stage.drawing;
  const accept = all.some(each => each.marks.finding.must_see) ? "Accept" : "Accept as declined";
  $("#accept span").textContent = !isLast ? "Next finding" : isNew ? "Save" : accept;
  $("#hint").textContent = stage.viewport ? hint(marks) : "";
  stage.draw();
}

function hint({ tool, shape, changed, finding }) {
  if (!tool) return "";
  const opening = finding.state === "declined" && !changed ? "To measure it all the same, click" : "Click";
  if (!tool.outline) return shape ? "" : `${opening} the ${tool.label.toLowerCase()}`;
  if (shape && !stage.drawing) return "";
  return `Draw round ${tool.label.toLowerCase()}${shape ? ", or from its outline back to it" : ""}`;
}

function load(one) {
  const { tools, image } = one.marks.finding;
  return (one.loading ??= tools.length ? Viewport.load(image).catch(error => error) : Error("There is no section to show."));
}

async function open(one) {
  current = one;
  $("aside section").scrollTop = 0;
  stage.show(null, one.marks);
  $("h2").textContent = one.marks.finding.title;
  $("#stage .absent").textContent = "";
  showMeasured();
  const viewport = await load(one);
  if (one !== current) return;
  if (viewport instanceof Viewport) stage.show(viewport, one.marks);
  else $("#stage .absent").textContent = viewport.message;
  one.shown = viewport instanceof Viewport || !one.marks.finding.must_see;
  showMeasured();
  if (nextToSee()) load(nextToSee());
}

function nextToSee() {
  return all.find(each => each !== current && each.marks.finding.must_see && !each.passed);
}

// A report is signed only when each of its shoulders has been on the screen.
async function pass() {
  if (stage.closeStroke() || sending || !(current.shown || current.marks.now.rejected)) return;
  const { measured, measuredFor, marks: { now, changed } } = current;
  if (changed && !now.rejected && measuredFor === now && measured.fault) return say(measured.fault, true);
  current.passed = true;
  if (nextToSee()) return open(nextToSee());
  sending = true;
  say("Saving…");
  try {
    const marks = Object.fromEntries(all.map(each => [each.marks.finding.id, each.marks.now]));
    const { message } = await post(location.pathname, { version: exam.version, marks });
    for (const each of all) sessionStorage.removeItem(each.marks.finding.draft);
    leave(exam.next, message);
  } catch (error) {
    sending = false;
    say(error.message, true);
  }
}

function reject(reason) {
  if (!reason.trim()) return;
  $("#reasons").close();
  current.marks.change({ rejected: reason.trim() });
  refresh();
  pass();
}

async function showPictures() {
  try {
    const picture = await post(current.marks.finding.key_images, current.marks.now);
    URL.revokeObjectURL($("#pictures img").src);
    $("#pictures img").src = URL.createObjectURL(picture);
    $("#pictures").showModal();
  } catch (error) {
    say(error.message, true);
  }
}

function turn(step) {
  open(all.at((all.indexOf(current) + step) % all.length));
}

const COMMANDS = {
  accept: pass,
  skip: () => leave(exam.next),
  worklist: () => (stage.stroke.length || stage.drawing ? stage.dropStroke() : leave(exam.worklist)),
  help: () => $("#help").showModal(),
  open: index => open(all[index]),
  turn,
  pictures: () => ($("#pictures").open ? $("#pictures").close() : showPictures()),
  reason: reject,
  reject() {
    if (current.marks.now.rejected) return current.marks.change({ rejected: "" });
    $("#reasons input").value = "";
    $("#reasons").showModal();
  },
  select(index) {
    stage.dropStroke();
    current.marks.selected = current.marks.finding.tools[index]?.key ?? current.marks.selected;
  },
  side(side) {
    const { marks } = current;
    if (marks.finding.can_change_side) marks.change({ side: side ?? (marks.now.side === "R" ? "L" : "R") });
  },
  draw() {
    if (current.marks.tool?.outline) stage.drawing = !stage.drawing;
    else if (current.marks.finding.tools.some(tool => tool.outline)) say("First choose a muscle, with 1 to 4.");
  },
  remove() {
    if (!current.marks.shape) return;
    current.marks.begin();
    current.marks.put(null);
  },
  undo: () => (stage.stroke.length ? stage.dropStroke() : current.marks.undo()),
  redo: () => current.marks.redo(),
  reset: () => current.marks.change(current.marks.finding.automatic),
  nudge: step => stage.viewport && stage.nudge(step),
  zoom: factor => stage.viewport?.zoomBy(factor),
  whole: () => stage.viewport?.whole(),
  invert: () => stage.viewport?.invert(),
  home() {
    stage.viewport?.home();
    stage.viewport?.setWindow(...stage.viewport.image.window);
  },
  toggle: name => (stage[name] = !stage[name]),
};

const KEYS = {
  enter: ["accept"], a: ["accept"], r: ["reject"], n: ["skip"], escape: ["worklist"], "?": ["help"],
  "]": ["turn", 1], "[": ["turn", -1], pagedown: ["turn", 1], pageup: ["turn", -1],
  s: ["side"], d: ["draw"], delete: ["remove"], backspace: ["remove"], z: ["undo"], y: ["redo"], u: ["reset"],
  "+": ["zoom", 1.25], "=": ["zoom", 1.25], "-": ["zoom", 0.8], 0: ["home"], f: ["whole"], i: ["invert"],
  k: ["pictures"], h: ["toggle", "showsMarks"], t: ["toggle", "showsTissues"],
};
const ARROWS = { arrowleft: [-1, 0], arrowright: [1, 0], arrowup: [0, -1], arrowdown: [0, 1] };
const REPEATED = ["nudge", "zoom", "undo", "redo"];

function commandOf({ key, shiftKey, ctrlKey, metaKey, altKey, target }) {
  const name = key.toLowerCase(), digit = /^[1-9]$/.test(key) ? key - 1 : null;
  if ($("#pictures").open && name === "k") return KEYS.k;
  if ($("dialog[open]")) {
    const reason = $("#reasons").open && !$("#reasons input").value && $("#reasons").querySelectorAll("button")[digit];
    return reason?.dataset?.argument ? ["reason", reason.dataset.argument] : null;
  }
  if (name === "enter" && target.closest("a, button")) return null;
  if (name === "z" && shiftKey) return ["redo"];
  if (ctrlKey !== altKey || metaKey) return "zy".includes(name) ? KEYS[name] : null; // Both at once are AltGr.
  if (name in ARROWS) return ["nudge", ARROWS[name].map(step => step * (shiftKey ? 5 : 1))];
  return digit === null ? KEYS[name] : ["select", digit];
}

function run([name, argument]) {
  if (sending) return;
  say("");
  COMMANDS[name](argument);
  refresh();
}

document.addEventListener("keydown", event => {
  const command = commandOf(event);
  if (!command) return;
  event.preventDefault();
  if (!event.repeat || REPEATED.includes(command[0])) run(command);
});
// A button that is clicked takes no focus, so that Enter goes on accepting.
document.addEventListener("mousedown", event => event.target.closest("button") && event.preventDefault());
document.addEventListener("click", ({ target }) => {
  const { command, argument } = target.closest("[data-command]")?.dataset ?? {};
  if (command) run([command, argument]);
});
$("#reasons form").addEventListener("submit", event => {
  event.preventDefault();
  run(["reason", $("#reasons input").value]);
});

const [message, fault] = ["message", "fault"].map(kind => sessionStorage.getItem(kind));
say([message, fault, restoreDrafts()].filter(Boolean).join(" "), Boolean(fault));
for (const kind of ["message", "fault"]) sessionStorage.removeItem(kind);
open(all[0]);
