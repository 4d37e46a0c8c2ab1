// The review page: its steps and its commands. Every number comes from the server.

import { KEYS, listen } from "./keys.js";
import { Marks } from "./marks.js";
import { $, say, showHelp, showMarks, showNumbers, showReport, showTabs } from "./panel.js";
import { ask, exam, Latest, leave, leaving } from "./server.js";
import { Stage } from "./stage.js";
import { Viewport } from "./viewport.js";

// Enter counts once an image has been on the screen for this long, so a double press cannot pass it unseen.
const SEEN_MS = 400, RETRY_MS = 1000;

const stage = new Stage($("#stage"), refresh);
const all = exam.findings.map(finding => ({
  marks: new Marks(finding), numbers: new Latest(finding.marks, finding.measured, showMeasured), passed: false,
}));
const allMarks = () => Object.fromEntries(all.map(({ marks }) => [marks.finding.id, marks.now]));
const report = new Latest(allMarks(), exam.reported, refresh);
let current, signing = false;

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

function showMeasured() {
  const { answer } = current.numbers;
  showNumbers(answer);
  stage.viewport?.setTissues(answer.tissues);
  stage.lines = answer.lines ?? [];
  refresh();
}

// The report follows the marks only between gestures, and after the neighbours have given way.
function follow() {
  const { marks, numbers } = current, address = `${marks.finding.measure}?moved=${marks.moved ?? ""}`;
  numbers.follow(address, marks.now);
  if (stage.gesture) return;
  if (numbers.isCurrent && numbers.answer.shapes && !marks.now.rejected) marks.makeRoom(numbers.answer.shapes);
  numbers.follow(address, marks.now);
  report.follow(exam.report, allMarks());
}

function refresh() {
  if (leaving) return;
  follow();
  const { marks, numbers } = current, isLast = !nextToSee();
  const sentences = new Map(report.answer.sentences), own = sentences.get(marks.finding.id);
  const choosesViews = all.length > 1 && marks.finding.can_change_side && sentences.size > 0;
  keepDraft(marks);
  showTabs(all, current, each => choosesViews && sentences.has(each.marks.finding.id) && exam.destination);
  showMarks(marks);
  showReport(numbers.answer.fault && !marks.now.rejected ? {} : report.answer, own && !isLast ? [own] : [...sentences.values()]);
  $("#sent").textContent = !choosesViews ? "" : own ? `Goes to the ${exam.destination}` : "Not in the report";
  $("#sent").className = own ? "sent" : "";
  $("#numbers").ariaBusy = $("#report").ariaBusy = !numbers.isCurrent || !report.isCurrent;
  $("[data-command=draw]").ariaPressed = stage.drawing;
  $("#accept").disabled = !current.seen && !marks.now.rejected;
  $("#accept span").textContent = isLast ? verdict() : "Next finding";
  $("#hint").textContent = stage.viewport ? hint(marks) : "";
  stage.draw();
}

// What signing does.
function verdict() {
  const some = test => all.some(({ marks }) => test(marks)), rejects = some(marks => marks.now.rejected);
  if (some(marks => marks.changed || marks.finding.blind)) return report.answer.withdrawn ? "Save rejection" : "Save";
  return rejects ? "Keep rejection" : some(marks => marks.finding.must_see) ? "Accept" : "Accept as declined";
}

function hint({ tool, shape, changed, finding }) {
  if (!tool) return "";
  const opening = finding.state === "declined" && !changed ? "To measure it all the same, click" : "Click";
  if (!tool.outline) return shape ? "" : `${opening} the ${tool.label.toLowerCase()}`;
  if (stage.stroke.length) return `Go on, or press Enter to ${shape ? "join the line to" : "close"} the outline`;
  if (shape && !stage.drawing) return "";
  return `Draw round ${tool.label.toLowerCase()}${shape ? ", or from its outline back to it" : ""}`;
}

// An image that fails to load is asked for again when its step is next opened.
function load(one) {
  const { tools, image } = one.marks.finding;
  if (!tools.length) return Error("There is no section to show.");
  return (one.loading ??= Viewport.load(image).catch(error => {
    one.loading = null;
    return error;
  }));
}

async function open(one) {
  current = one;
  one.seen = false;
  $("aside section").scrollTop = 0;
  stage.show(null, one.marks);
  $("h2").textContent = one.marks.finding.title;
  $("#stage .absent").textContent = "";
  showMeasured();
  const viewport = await load(one), later = (action, ms) => setTimeout(() => one === current && action(), ms);
  if (one !== current) return;
  if (viewport instanceof Viewport) stage.show(viewport, one.marks);
  else $("#stage .absent").textContent = viewport.message;
  if (viewport.transient) later(() => open(one), RETRY_MS);
  if (viewport instanceof Viewport || !one.marks.finding.must_see) later(() => refresh((one.seen = true)), SEEN_MS);
  showMeasured();
  if (nextToSee()) load(nextToSee());
}

function nextToSee() {
  const waits = ({ marks, passed }) => marks.dispute || (!passed && (marks.finding.must_see || marks.changed));
  return all.find(each => each !== current && waits(each));
}

// A report is signed only when each of its steps has been on the screen, and so have its sentences.
async function pass() {
  const { marks, numbers } = current, read = String(report.answer.sentences);
  if (stage.gesture || stage.closeStroke() || $("#accept").disabled) return;
  if (marks.dispute) return say("First choose what to keep.", true);
  signing = true;
  try {
    const { fault } = await numbers.settled();
    if (fault && marks.changed && !marks.now.rejected) throw Error(fault);
    current.passed = true;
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
  current.marks.change({ ...current.marks.finding.marks, rejected: reason.trim() });
  refresh();
  pass();
}

async function showPictures() {
  try {
    const picture = await ask(current.marks.finding.key_images, JSON.stringify(current.marks.now), answer => answer.blob());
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
  help: () => showHelp(KEYS),
  open: index => open(all[index]),
  turn,
  pictures: () => ($("#pictures").open ? $("#pictures").close() : showPictures()),
  reason: reject,
  reject() {
    $("#reasons form").reset();
    markListedReason();
    $("#reasons").showModal();
  },
  restore: () => current.marks.change({ rejected: "" }),
  choose: whose => current.marks.choose(whose),
  select(index) {
    stage.dropStroke();
    current.marks.selected = current.marks.finding.tools[index]?.key ?? current.marks.selected;
  },
  side(side) {
    const { marks } = current;
    if (marks.finding.can_change_side) marks.change({ side: side ?? (marks.now.side === "R" ? "L" : "R"), rejected: "" });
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
  reset() {
    stage.dropStroke();
    current.marks.reset();
  },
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
open(all[0]);
