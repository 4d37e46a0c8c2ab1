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

export function showTabs(all, current) {
  $("#tabs").hidden = all.length < 2;
  $("#tabs").replaceChildren(...all.map((each, index) => {
    const { now, finding } = each.marks;
    const state = now.rejected ? "rejected" : each.marks.changed ? "changed" : each.passed ? "seen" : finding.state;
    return button("open", index, each === current, finding.title, html("small", { className: state }, state));
  }));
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
  $("#rejected").textContent = now.rejected ? `Rejected: ${now.rejected}` : "";
  $("#reject span").textContent = now.rejected ? "Restore" : "Reject";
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
