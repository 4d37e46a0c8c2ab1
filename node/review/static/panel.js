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
  Object.assign($("#message"), { textContent: message, className: isFault ? "fault" : "" });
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
    "select", index, tool.key === marks.selected, html("kbd", {}, String(index + 1)), tool.label,
    !now.shapes[tool.key] && html("small", {}, tool.outline ? "not drawn" : "not placed"),
  )));
  for (const side of document.querySelectorAll("#side button")) {
    side.ariaPressed = side.dataset.argument === now.side;
    side.disabled = !finding.side_is_free;
  }
  $("[data-command=undo]").disabled = !marks.canUndo;
  $("[data-command=draw]").hidden = !finding.tools.some(tool => tool.outline);
  $("#rejected").textContent = now.rejected ? `Rejected: ${now.rejected}` : "";
  $("#reject span").textContent = now.rejected ? "Restore" : "Reject";
}

export function showNumbers({ tables = [], remarks = [], fault = "" }) {
  const cell = ({ text, was }) => html("td", {}, html("b", {}, text), was && html("small", {}, `was ${was}`));
  $("#numbers").replaceChildren(
    html("p", { className: "fault" }, fault),
    ...tables.map(({ heads, rows }) => html(
      "table", { className: heads.length ? "grid" : "" },
      heads.length && html("tr", {}, ...heads.map(head => html("th", { scope: "col" }, head))),
      ...rows.map(({ label, cells }) => html("tr", {}, html("th", { scope: "row" }, label), ...cells.map(cell))),
    )),
  );
  $("#remarks").replaceChildren(...remarks.map(remark => html("li", {}, remark)));
}
