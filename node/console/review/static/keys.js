// Every key that the review page answers to. Its help is made from this table, so none is undocumented.

const each = (keys, command) => Object.fromEntries([...keys].map((key, index) => [key, command(index)]));
const ARROWS = { arrowleft: [-1, 0], arrowright: [1, 0], arrowup: [0, -1], arrowdown: [0, 1] };

export const KEYS = {
  Verdict: [
    ["Enter", "Go on; after the last step, sign", { enter: ["accept"] }],
    ["R", "Reject, with a reason", { r: ["reject"] }],
    ["N", "Skip this study", { n: ["skip"] }],
    ["[ ]", "The study’s other steps", { "[": ["turn", -1], "]": ["turn", 1] }],
    ["Esc", "Back to the worklist", { escape: ["worklist"] }],
    ["?", "This list", { "?": ["help"] }],
  ],
  Marks: [
    ["Drag", "Move a point, or pull an outline"],
    ["1–9", "Choose a mark", each("123456789", index => ["select", index])],
    ["Arrows", "Move the chosen point", each(Object.keys(ARROWS), index => ["nudge", Object.values(ARROWS)[index]])],
    ["D", "Draw the chosen outline, or a stretch of it", { d: ["draw"] }],
    ["Del ⌫", "Remove the chosen mark", { delete: ["remove"], backspace: ["remove"] }],
    ["S", "Change the side", { s: ["side"] }],
    ["M", "Move or tilt the CT’s section", { m: ["move"] }],
    ["PgUp PgDn", "Scroll it along the axis; Shift and the wheel do too", { pageup: ["scroll", 1], pagedown: ["scroll", -1] }],
    ["Z Y", "Undo and redo", { z: ["undo"], y: ["redo"] }],
    ["U", "Reset to the node’s proposal", { u: ["reset"] }],
  ],
  Image: [
    ["Wheel + −", "Zoom; with Ctrl where the wheel scrolls", { "+": ["zoom", 1.25], "=": ["zoom", 1.25], "-": ["zoom", 0.8] }],
    ["Drag", "Pan; with the right button, window"],
    ["Double-click", "Enlarge one of several views"],
    ["0 F", "The first view; the whole image", { 0: ["home"], f: ["whole"] }],
    ["H T", "Hide the marks; hide the tissues’ colours", { h: ["toggle", "showsMarks"], t: ["toggle", "showsTissues"] }],
    ["I", "Invert", { i: ["invert"] }],
    ["K", "Show the key images", { k: ["pictures"] }],
  ],
};

const COMMANDS = Object.assign(Object.create(null), ...Object.values(KEYS).flat().map(row => row[2]));
const REPEATED = ["nudge", "scroll", "zoom", "undo", "redo"];
const PAUSE_MS = 500;

function commandOf({ key, shiftKey, ctrlKey, metaKey, altKey, target }) {
  const name = key.toLowerCase(), dialog = document.querySelector("dialog[open]");
  if (dialog) return dialog.id === "pictures" && name === "k" ? COMMANDS.k : null;
  if (name === "enter" && (shiftKey || ctrlKey || metaKey || altKey || target.closest("a, button"))) return null;
  if (name === "z" && shiftKey) return COMMANDS.y;
  if (ctrlKey !== altKey || metaKey) return "zy".includes(name) ? COMMANDS[name] : null; // Both at once are AltGr.
  if (name in ARROWS && shiftKey) return ["nudge", ARROWS[name].map(step => 5 * step)];
  return COMMANDS[name];
}

// After another study, keys count only once the reader has paused: until then they were meant for that one.
export function listen(run, followsAnother, onIgnored) {
  let ignoredUntil = followsAnother ? performance.now() + PAUSE_MS : 0;
  document.addEventListener("keydown", event => {
    const command = commandOf(event), runsOn = event.timeStamp < ignoredUntil;
    if (runsOn) ignoredUntil = performance.now() + PAUSE_MS;
    // A held Enter would also press a button that has the focus.
    if (command || (event.repeat && event.key === "Enter")) event.preventDefault();
    if (!command || (event.repeat && !REPEATED.includes(command[0]))) return;
    if (runsOn) onIgnored();
    else run(command);
  });
}
