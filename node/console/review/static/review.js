// The review page: its steps and its commands. Every number comes from the server.

import { KEYS, listen } from "./keys.js";
import { Marks, same } from "./marks.js";
import { $, say, showHelp, showMarks, showNumbers, showReport, showTabs } from "./panel.js";
import { ask, exam, Latest, leave, leaving } from "./server.js";
import { dot, HANDLES, inPatient, minus } from "./space.js";
import { Stage } from "./stage.js";
import { Views } from "./views.js";

// Enter counts once an image has been on the screen for this long, so a double press cannot pass it unseen.
const SEEN_MS = 400;
// The node outlines a section once the wheel has rested for this long.
const REST_MS = 150;

export const stages = [...document.querySelectorAll(".view")].map((element, index) => new Stage(element, index, refresh, onWheel));
const all = exam.findings.map(finding => {
  const marks = new Marks(finding);
  // `passed` has the guidance under which each step was passed.
  const one = { marks, views: new Views(marks, refresh), passed: {} };
  one.numbers = new Latest(marks.sent, finding.measured, refresh);
  one.base = new Latest(marks.guidance, marks.base, refresh);
  return one;
});
const allMarks = () => Object.fromEntries(all.map(({ marks }) => [marks.finding.id, marks.sent]));
const report = new Latest(allMarks(), exam.reported, refresh);
const isDragging = () => stages.some(each => each.gesture);
// The view under the pointer takes the keys.
const pointed = () => stages.find(each => each.viewport && each.element.matches(":hover")) ?? stages[0];
// `stage` is the view on which outlines are drawn.
let stage = stages[0], current, shown = {}, resting = null, signing = false;

// Changes outlast a reload, a lost login and another reader's verdict, in this tab alone.
function restoreDrafts() {
  for (const { marks } of all) {
    const draft = JSON.parse(sessionStorage.getItem(marks.finding.draft));
    if (draft?.opened) marks.resume(draft);
  }
  return all.some(({ marks }) => marks.changed) ? "Your unsaved changes are shown." : "";
}

function keepDraft(marks) {
  if (marks.changed) sessionStorage.setItem(marks.finding.draft, JSON.stringify(marks.draft));
  else sessionStorage.removeItem(marks.finding.draft);
}

// The numbers follow the marks once the networks have answered, and the report once the neighbours have given way.
function follow() {
  const { marks, numbers, base } = current, address = `${marks.finding.measure}?moved=${marks.moved ?? ""}`;
  if (!resting && !isDragging()) base.follow(marks.finding.again, marks.guidance);
  const isAnswered = same(base.answered, marks.guidance);
  if (isAnswered && !base.answer.fault) marks.rebase(base.answer);
  else if (isAnswered) marks.base.choices = base.answer.choices ?? marks.base.choices;
  if (!marks.steps.includes(marks.step)) marks.open(marks.steps[0]);
  if (!marks.isBased) return isAnswered && { fault: base.answer.fault };
  numbers.follow(address, marks.sent);
  if (isDragging()) return;
  if (numbers.isCurrent && numbers.answer.shapes && !marks.now.rejected) marks.makeRoom(numbers.answer.shapes);
  numbers.follow(address, marks.sent);
  report.follow(exam.report, allMarks());
}

function refresh() {
  if (leaving) return;
  const refusal = follow(), { marks, numbers, views } = current, answer = refusal || numbers.answer, next = nextToSee();
  const sentences = new Map(report.answer.sentences), own = sentences.get(marks.finding.id);
  const choosesViews = all.length > 1 && marks.finding.can_change_side && sentences.size > 0;
  const isBusy = !refusal && !(marks.isBased && numbers.isCurrent && report.isCurrent);
  keepDraft(marks);
  showTabs(allSteps(), current, each => choosesViews && sentences.has(each.marks.finding.id) && exam.destination);
  showMarks(marks, views.moving);
  showNumbers(marks.now.clicks ? {} : answer[marks.step] ?? answer);
  const isUnsigned = marks.now.clicks || next?.one === current || (answer.fault && !marks.now.rejected);
  showReport(isUnsigned ? {} : report.answer, isUnsigned ? [] : own && next ? [own] : [...sentences.values()]);
  $("#sent").textContent = !choosesViews ? "" : own ? `Goes to the ${exam.destination}` : "Not in the report";
  $("#sent").className = own ? "sent" : "";
  $("#numbers").ariaBusy = $("#report").ariaBusy = isBusy;
  $("[data-command=draw]").ariaPressed = stage.drawing;
  const isShown = showViews(answer);
  $("#accept").disabled = !isSeen(isShown) && !marks.now.rejected;
  $("#accept span").textContent = marks.now.clicks ? "Measure" : !next ? verdict() : next.one === current ? "Next step" : "Next finding";
  $("#hint").textContent = isShown ? hint(marks) : "";
  if (isShown && next?.one.marks.isBased) next.one.views.of(next.step);
}

function showViews({ tissues, lines = [] }) {
  const { marks, views } = current, { step, isStale } = marks, point = marks.now.clicks?.[marks.moved]?.[0];
  if (point && point !== views.followed) views.at = views.followed = point;
  stage = stages[marks.tools.find(tool => tool.outline)?.views[0] ?? 0];
  const found = views.of(step, isDragging()), viewports = Array.isArray(found) ? found : [];
  $("#stage").className = !viewports.length ? "blank" : step ? `views-${viewports.length}` : viewports.length > 1 ? "scouts" : "";
  $("#stage .absent").textContent = found?.message ?? (!found && step === "place" ? "Loading the scan…" : "");
  stages.forEach((each, index) => (each.element.hidden = !viewports[index]));
  for (const [index, each] of stages.entries()) {
    const viewport = viewports[index], isScout = !step && index > 0;
    const tools = isScout ? HANDLES : marks.tools.filter(tool => (step ? tool.views?.includes(index) ?? true : !isStale));
    if (viewport !== each.viewport && !isScout) each.element.classList.remove("large");
    each.show(viewport, marks, tools);
    if (!viewport) continue;
    each.lines = isScout || step === "place" ? views.linesOn(viewport, step) : lines.filter(line => line.view === (step ? index : undefined));
  }
  if (!step) viewports[0]?.setTissues(same(current.numbers.answered.section, marks.now.section) && !isStale ? tissues : null);
  return viewports.length > 0;
}

// Whether this step has been on the screen for long enough, as the node last measured it.
function isSeen(isShown) {
  const { marks } = current, isThere = marks.isBased && (isShown || !marks.base.tools.length || !mustSee(marks, marks.step));
  const key = isThere && JSON.stringify([marks.finding.id, marks.step, marks.baseFor]);
  if (key !== shown.key) {
    const own = (shown = { key });
    if (key) setTimeout(() => refresh((own.isSeen = true)), SEEN_MS);
  }
  return shown.isSeen;
}

// What signing does.
function verdict() {
  const some = test => all.some(({ marks }) => test(marks)), rejects = some(marks => marks.now.rejected);
  if (some(marks => marks.changed || marks.finding.blind)) return report.answer.withdrawn ? "Save rejection" : "Save";
  return rejects ? "Keep rejection" : some(marks => marks.finding.must_see) ? "Accept" : "Accept as declined";
}

function hint(marks) {
  const { tool, shape, changed, finding, step } = marks;
  if (!marks.isBased && !current.base.answer.fault) return "Outlining…";
  if (!step && current.views.moving && !tool?.outline) return current.views.scan?.message ?? offset(marks);
  if (!tool) return "";
  const opening = finding.state === "declined" && !changed ? "To measure it all the same, click" : "Click";
  if (step === "place" && !shape) return `${opening} the ${tool.label.toLowerCase()}: ${tool.help}. The wheel scrolls.`;
  if (step === "place") return marks.missing ? "Drag the point, or choose the next by its number" : "Check each point, and press Enter";
  if (!tool.outline) return shape ? "" : `${opening} the ${tool.label.toLowerCase()}${step ? " in the view with the green border" : ""}`;
  if (stage.stroke.length) return `Go on, or press Enter to ${shape ? "join the line to" : "close"} the outline`;
  if (shape && !stage.drawing) return "";
  return `Draw round ${step ? "the face" : tool.label.toLowerCase()}${shape ? ", or from its outline back to it" : ""}`;
}

// From the section that the page showed first.
function offset({ section, firstSection: first }) {
  const along = dot(minus(section.notch_mm, first.notch_mm), first.lateral);
  const degrees = (Math.acos(Math.min(dot(section.lateral, first.lateral), 1)) * 180) / Math.PI;
  if (Math.abs(along) < 0.05 && degrees < 0.05) return "The wheel scrolls the section. Drag the axis to tilt it.";
  return `${Math.abs(along).toFixed(1)} mm ${along < 0 ? "medial" : "lateral"}, tilted ${degrees.toFixed(1)}°`;
}

function open({ one, step }) {
  current = one;
  one.views.retry();
  one.marks.open(step);
  $("aside section").scrollTop = 0;
  refresh();
}

function allSteps() {
  return all.flatMap(one => one.marks.steps.map(step => ({ one, step, isPassed: one.passed[step] === JSON.stringify(one.marks.guidance) })));
}

function mustSee({ finding, changed, now, base }, step) {
  if (step !== "glenoid") return finding.must_see || changed;
  return !now.rejected && (base.has_glenoid || base.tools.some(tool => tool.step && now.shapes[tool.key]?.length));
}

const isOpen = ({ one, step }) => one === current && step === one.marks.step;

function nextToSee() {
  const waits = ({ one: { marks }, step, isPassed }) => (marks !== current.marks && marks.dispute) || (!isPassed && mustSee(marks, step));
  return allSteps().find(each => !isOpen(each) && waits(each));
}

// The section is placed only if the node can measure on it, so the points stay until then.
async function measurePlaced({ marks }) {
  if (marks.missing) throw Error(`First click the ${marks.missing.label.toLowerCase()}.`);
  say("Measuring…");
  const points = Object.entries(marks.now.clicks).map(([key, [point]]) => [key, point]);
  const section = await ask(exam.section, JSON.stringify(Object.fromEntries(points)));
  const { fault, choices } = await ask(marks.finding.again, JSON.stringify({ ...marks.guidance, section }));
  marks.base.choices = choices;
  if (fault) throw Error(fault);
  marks.begin();
  marks.moveSection(section);
  say("");
}

// A report is signed only when each of its steps has been on the screen, and so have its sentences.
async function pass() {
  const { marks, numbers } = current, read = String(report.answer.sentences);
  if (isDragging() || stage.closeStroke() || $("#accept").disabled) return;
  if (marks.dispute) return say("First choose what to keep.", true);
  signing = true;
  try {
    if (marks.now.clicks) return refresh(await measurePlaced(current));
    const { fault } = await numbers.settled();
    if (fault && marks.changed && !marks.now.rejected) throw Error(fault);
    current.passed[marks.step] = JSON.stringify(marks.guidance);
    if (nextToSee()) return void open(nextToSee());
    const { fault: refusal, sentences = [] } = await report.settled();
    if (refusal) throw Error(refusal);
    if (sentences.length && String(sentences) !== read) return say("The report has changed. Read it, and press Enter.");
    say("Saving…");
    const { message } = await ask(location.pathname, JSON.stringify({ version: exam.version, marks: allMarks() }));
    for (const each of all) sessionStorage.removeItem(each.marks.finding.draft);
    leave(exam.next, message);
  } catch (error) {
    say(error.message, true);
  } finally {
    signing = false;
  }
}

// A number alone stands for the listed reason. It takes Enter too, since a typed reason may start with one.
function listedReason() {
  return [...$("#reasons").querySelectorAll("button")].find(each => $("#reasons input").value.trim() === each.firstChild.textContent);
}

function markListedReason() {
  for (const each of $("#reasons").querySelectorAll("button")) each.ariaPressed = each === listedReason();
}

function reject(reason) {
  if (!reason.trim()) return;
  $("#reasons").close();
  stage.dropStroke();
  const { marks } = current;
  if (marks.step === "glenoid") marks.change({ glenoid_rejected: reason.trim(), rejected: "" });
  else marks.change({ ...marks.finding.marks, rejected: reason.trim() });
  refresh();
  pass();
}

async function showPictures() {
  try {
    const picture = await ask(current.marks.finding.key_images, JSON.stringify(current.marks.sent), answer => answer.blob());
    URL.revokeObjectURL($("#pictures img").src);
    $("#pictures img").src = URL.createObjectURL(picture);
    $("#pictures").showModal();
  } catch (error) {
    say(error.message, true);
  }
}

function turn(by) {
  const steps = allSteps();
  open(steps.at((steps.findIndex(isOpen) + by) % steps.length));
}

// One turn of the wheel is one step to undo.
function scroll(millimetres, view = pointed()) {
  const { marks, views } = current;
  if (marks.step === "place") return view.viewport && views.scroll(view.viewport, 1.5 * millimetres);
  if (marks.step || !marks.finding.can_measure_again || !marks.section || isDragging()) return;
  if (!resting) marks.begin();
  views.moving = true;
  marks.moveSection({ ...marks.section, notch_mm: inPatient(marks.section, [millimetres, 0, 0]) });
  clearTimeout(resting);
  resting = setTimeout(() => refresh((resting = null)), REST_MS);
}

function onWheel(view, { ctrlKey, shiftKey }, pixels) {
  const { marks: { step }, views } = current, scrolls = !ctrlKey && (step === "place" || (!step && (shiftKey || views.moving)));
  if (scrolls && !signing) refresh(scroll(-pixels / 100, view));
  return scrolls;
}

const COMMANDS = {
  accept: pass,
  skip: () => leave(exam.next),
  worklist: () => (stage.stroke.length || stage.drawing ? stage.dropStroke() : leave(exam.worklist)),
  help: () => showHelp(KEYS),
  open: index => open(allSteps()[index]),
  scroll,
  turn,
  pictures: () => ($("#pictures").open ? $("#pictures").close() : showPictures()),
  reason: reject,
  reject() {
    $("#reasons form").reset();
    markListedReason();
    $("#reasons").showModal();
  },
  restore: () => current.marks.change({ [current.marks.rejection]: "" }),
  choose: whose => current.marks.choose(whose),
  select(index) {
    stage.dropStroke();
    const { marks, views } = current;
    marks.selected = marks.tools[index]?.key ?? marks.selected;
    if (marks.step === "place") views.at = marks.shape?.[0] ?? views.at;
  },
  set(argument) {
    const [field, value] = argument.split(" "), { marks } = current;
    marks.set(field, value, marks.base.choices.find(each => each.field === field).proposed);
  },
  move() {
    const { marks, views } = current;
    if (marks.finding.can_measure_again && !marks.step) views.moving = !views.moving;
    marks.open(marks.step);
  },
  place() {
    current.views.at = current.marks.section.notch_mm;
    current.marks.change({ clicks: {} });
  },
  side(side) {
    const { marks } = current;
    if (marks.finding.can_change_side) marks.set("side", side ?? (marks.side === "R" ? "L" : "R"), marks.base.automatic.side);
  },
  draw() {
    if (current.marks.tool?.outline) stage.drawing = !stage.drawing;
    else if (current.marks.tools.some(tool => tool.outline)) say("First choose an outline, by its number.");
  },
  remove() {
    if (!current.marks.shape || current.marks.isStale) return;
    current.marks.begin();
    current.marks.put(null);
  },
  undo: () => (stage.stroke.length ? stage.dropStroke() : current.marks.undo()),
  redo: () => current.marks.redo(),
  reset() {
    stage.dropStroke();
    current.marks.reset();
  },
  nudge(step) {
    const view = [pointed(), ...stages].find(each => each.viewport && each.hasSelected) ?? pointed();
    if (view.viewport) view.nudge(step);
  },
  zoom: factor => pointed().viewport?.zoomBy(factor),
  whole: () => pointed().viewport?.whole(),
  invert: () => stages.forEach(each => each.viewport?.invert()),
  home() {
    for (const { viewport } of stages) {
      viewport?.home();
      viewport?.setWindow(...viewport.image.window);
    }
  },
  toggle: name => stages.forEach(each => (each[name] = !each[name])),
};

function run([name, argument]) {
  if (signing || leaving) return;
  say("");
  COMMANDS[name](argument);
  refresh();
}

// A button that is clicked takes no focus, so that Enter goes on accepting.
document.addEventListener("mousedown", event => event.target.closest("button") && event.preventDefault());
document.addEventListener("click", ({ target }) => {
  const { command, argument } = target.closest("[data-command]")?.dataset ?? {};
  if (command) run([command, argument]);
});
$("#reasons form").addEventListener("submit", event => {
  event.preventDefault();
  run(["reason", listedReason()?.dataset.argument ?? $("#reasons input").value]);
});
$("#reasons input").addEventListener("input", markListedReason);
// A page that the browser kept for its Back button shows a verdict that is out of date.
addEventListener("pageshow", event => event.persisted && location.reload());

const [message, fault] = ["message", "fault"].map(kind => sessionStorage.getItem(kind));
say([message, fault, restoreDrafts()].filter(Boolean).join(" "), Boolean(fault));
for (const kind of ["message", "fault"]) sessionStorage.removeItem(kind);
listen(run, message !== null, () => say(`${message} Keys that ran on into this study were ignored.`));
open(allSteps()[0]);
