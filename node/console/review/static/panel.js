// The findings' tabs, the numbers and the buttons beside the image.

export const $ = selector => document.querySelector(selector);

function html(name, properties, ...children) {
  const element = Object.assign(document.createElement(name), properties);
  element.append(...children.filter(Boolean));
  return element;
}

function button(command, argument, pressed, ...children) {
  const element = html("button", { type: "button", ariaPressed: pressed }, ...children);
  Object.assign(element.dataset, { command, argument });
  return element;
}

export function say(message, isFault = false) {
  $("#message").replaceChildren(...(message ? [html("span", { className: isFault ? "fault" : "fading" }, message)] : []));
}

export function showTabs(steps, current, sentTo) {
  $("#tabs").hidden = steps.length < 2;
  $("#tabs").replaceChildren(...steps.map(({ one, step, isPassed }, index) => {
    const { now, finding } = one.marks, isRejected = now.rejected || (step === "glenoid" && now.glenoid_rejected);
    const state = isRejected ? "rejected" : one.marks.isChangedIn(step) ? "changed" : isPassed ? "seen" : step === "glenoid" ? "" : finding.state;
    const sent = sentTo(one) && html("b", { className: "sent" }, ` → ${sentTo(one)}`);
    const title = titleOf(one.marks, step).replace(steps.length > 2 ? " shoulder" : "", "");
    return button("open", index, one === current && step === one.marks.step, title, html("small", { className: state }, state, sent));
  }));
  $("#tabs [aria-pressed=true]").scrollIntoView({ block: "nearest", inline: "nearest" });
}

function titleOf({ finding, side }, step) {
  return step === "glenoid" ? `${side === "R" ? "Right" : "Left"} glenoid` : finding.title;
}

export function showMarks(marks, isMoving) {
  const { now, finding, step, shapes, tools } = marks, reason = now[marks.rejection], hasSection = finding.can_measure_again && !step;
  $("h2").textContent = titleOf(marks, step);
  $("#tools").replaceChildren(...tools.map((tool, index) => button(
    "select", index, tool.key === marks.selected, html("kbd", {}, String(index + 1)), html("span", { className: shapes[tool.key] ? "" : "unset" }, tool.label),
  )));
  $("#choices").replaceChildren(...marks.base.choices.map(({ field, label, options, proposed }) => html(
    "div", { role: "group", ariaLabel: label }, html("span", {}, label),
    ...Object.entries(options).map(([value, text]) => button("set", `${field} ${value}`, [now[field] ?? proposed].flat().includes(value), text)),
  )));
  $("#side").hidden = !finding.can_change_side;
  for (const side of $("#side").children) side.ariaPressed = side.dataset.argument === marks.side;
  $("[data-command=undo]").disabled = !marks.canUndo;
  $("[data-command=pictures]").hidden = finding.blind;
  $("[data-command=draw]").hidden = !tools.some(tool => tool.outline);
  Object.assign($("[data-command=move]"), { hidden: !hasSection, ariaPressed: isMoving });
  $("[data-command=place]").hidden = !hasSection || !isMoving;
  $("#reject span").textContent = step === "glenoid" ? "Reject glenoid" : "Reject";
  $("#reasons h3").textContent = step === "glenoid" ? "Why are the glenoid’s values rejected?" : "Why is this finding rejected?";
  document.body.classList.toggle("struck", Boolean(reason));
  $("#rejected").hidden = !reason;
  $("#rejected p").textContent = `Rejected: ${reason}`;
  $("#dispute").replaceChildren(...(marks.dispute ? choices(marks) : []));
}

const DISPUTES = {
  side: "chosen the other side", section: "worked on another section", arm: "judged the arm otherwise",
  view: "named another view", overruled: "overruled something else",
};

function choices({ dispute, disputes, base, finding: { marks: theirs } }) {
  const tool = base.tools.find(each => each.key === dispute), isRemoved = theirs.shapes[dispute]?.length === 0;
  const what = tool ? `${isRemoved ? "removed" : "also changed"} the mark “${tool.label}”${isRemoved ? "" : ". Theirs is drawn in violet"}`
    : DISPUTES[dispute] ?? (theirs[dispute] ? `rejected ${dispute === "rejected" ? "this" : "the glenoid"}: ${theirs[dispute]}` : "kept what you reject");
  const choice = whose => button("choose", whose, null, `Keep ${whose}`);
  return [html("p", {}, `The other reader has ${what}.`), choice("theirs"), choice("mine"), ...(disputes[dispute] ? [choice("both")] : [])];
}

export function showReport({ withdrawn, fault }, sentences) {
  const lines = withdrawn ? ["No number stands. The results are withdrawn."] : sentences;
  const heading = sentences.length ? [html("h3", {}, "The report will say")] : [];
  $("#report").replaceChildren(...(fault ? [html("p", { className: "fault" }, fault)] : [...heading, ...lines.map(line => html("p", {}, line))]));
}

export function showHelp(topics) {
  $("#help").replaceChildren(...Object.entries(topics).flatMap(([topic, rows]) => [
    html("h3", {}, topic),
    html("dl", {}, ...rows.flatMap(([keys, meaning]) => [html("dt", {}, html("kbd", {}, keys)), html("dd", {}, meaning)])),
  ]));
  $("#help").showModal();
}

function table({ heads, rows }) {
  const cell = ({ text, was }) => {
    const [number, margin] = heads.length ? text.split(/(?=\s±)/) : [text];
    return html("td", {}, html("b", {}, number), margin && html("span", {}, margin), was && html("small", {}, `was ${was}`));
  };
  return html(
    "table", { className: heads.length ? "grid" : rows.length > 4 ? "compact" : "" },
    heads.length && html("tr", {}, ...heads.map(head => html("th", { scope: "col" }, head))),
    ...rows.map(({ label, cells }) => html("tr", {}, html("th", { scope: "row" }, label), ...cells.map(cell))),
  );
}

export function showNumbers({ tables = [], further = [], remarks = [], notes = [], fault }) {
  $("#numbers").replaceChildren(...(fault ? [html("p", { className: "fault" }, fault)] : tables.map(table)));
  $("#remarks").replaceChildren(...remarks.map(remark => html("li", {}, remark)));
  const heading = further.length ? [html("h3", {}, "Not read from these marks")] : [];
  $("#further").replaceChildren(...heading, ...further.map(table), ...notes.map(note => html("small", {}, note)));
}
