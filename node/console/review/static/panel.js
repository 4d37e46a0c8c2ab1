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

export function showTabs(all, current, sentTo) {
  $("#tabs").hidden = all.length < 2;
  $("#tabs").replaceChildren(...all.map((each, index) => {
    const { now, finding } = each.marks;
    const state = now.rejected ? "rejected" : each.marks.changed ? "changed" : each.passed ? "seen" : finding.state;
    const sent = sentTo(each) && html("b", { className: "sent" }, ` → ${sentTo(each)}`);
    return button("open", index, each === current, finding.title, html("small", { className: state }, state, sent));
  }));
  $("#tabs [aria-pressed=true]").scrollIntoView({ block: "nearest", inline: "nearest" });
}

export function showMarks(marks) {
  const { now, finding } = marks;
  $("#tools").replaceChildren(...finding.tools.map((tool, index) => button(
    "select", index, tool.key === marks.selected, html("kbd", {}, String(index + 1)), html("span", { className: now.shapes[tool.key] ? "" : "unset" }, tool.label),
  )));
  $("#side").hidden = !finding.can_change_side;
  for (const side of $("#side").children) side.ariaPressed = side.dataset.argument === now.side;
  $("[data-command=undo]").disabled = !marks.canUndo;
  $("[data-command=pictures]").hidden = finding.blind;
  $("[data-command=draw]").hidden = !finding.tools.some(tool => tool.outline);
  document.body.classList.toggle("struck", Boolean(now.rejected));
  $("#rejected").hidden = !now.rejected;
  $("#rejected p").textContent = `Rejected: ${now.rejected}`;
  $("#dispute").replaceChildren(...(marks.dispute ? choices(marks) : []));
}

function choices({ dispute, disputes, finding: { marks: theirs, tools } }) {
  const tool = tools.find(each => each.key === dispute);
  const what = tool ? `${theirs.shapes[dispute] ? "also changed" : "removed"} the mark “${tool.label}”${theirs.shapes[dispute] ? ". Theirs is drawn in violet" : ""}`
    : dispute === "side" ? "chosen the other side"
    : theirs[dispute] ? `rejected this: ${theirs[dispute]}` : "kept what you reject";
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
    "table", { className: heads.length ? "grid" : "" },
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
