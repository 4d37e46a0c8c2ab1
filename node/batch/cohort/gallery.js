// The figures wait in a template, where they cost nothing, and enter the page a few at a time.
const FIGURES_AT_ONCE = 48;
const figures = [...document.querySelector("template").content.children];
const cells = JSON.parse(document.getElementById("cells").textContent);
const form = document.forms[0];
const filters = [...form.querySelectorAll(".filter")];
const main = document.querySelector("main");
const more = document.getElementById("more");
let chosen = [];
let texts;

function choose() {
  const words = form.words.value.toLowerCase().split(/\s+/).filter(Boolean);
  if (words.length) texts ??= figures.map((figure) => figure.textContent.toLowerCase());
  const active = filters.filter((filter) => filter.value).map((filter) => [cells[filter.name], filter.value]);
  chosen = [...figures.keys()].filter(
    (row) => active.every(([column, value]) => column[row] === value) && words.every((word) => texts[row].includes(word)),
  );
  const column = cells[form.sort.value] ?? [...figures.keys()];
  const order = Number(form.order.value);
  // Rows that lack the value come last in either order.
  chosen.sort((a, b) => (column[a] === null) - (column[b] === null) || order * (column[a] - column[b]));
  form.count.value = `${chosen.length} of ${figures.length} rows`;
  main.replaceChildren();
  showMore();
}

function showMore() {
  for (const row of chosen.slice(main.children.length, main.children.length + FIGURES_AT_ONCE)) {
    const figure = main.appendChild(document.importNode(figures[row], true));
    const value = cells[form.sort.value]?.[row];
    if (value != null) figure.lastElementChild.append(`${form.sort.value}: ${value}`);
  }
  more.hidden = main.children.length === chosen.length;
}

for (const filter of filters) {
  const counts = new Map();
  for (const value of cells[filter.name]) if (value) counts.set(value, (counts.get(value) ?? 0) + 1);
  for (const value of [...counts.keys()].sort()) filter.add(new Option(`${value} (${counts.get(value)})`, value));
}
form.addEventListener("input", choose);
form.addEventListener("submit", (event) => event.preventDefault());
more.addEventListener("click", showMore);
new IntersectionObserver(([button]) => button.isIntersecting && showMore(), { rootMargin: "600px" }).observe(more);

// Back from a picture loads the page anew. The history entry keeps the view, since an address must hold no ID.
const { choices = [], shown = 0, scroll = 0 } = history.state ?? {};
for (const [name, value] of choices) if (form[name]) form[name].value = value;
choose();
while (!more.hidden && main.children.length < shown) showMore();
history.scrollRestoration = "manual";
scrollTo(0, scroll);
for (const type of ["change", "click"]) {
  addEventListener(type, () => {
    history.replaceState({ choices: [...new FormData(form)], shown: main.children.length, scroll: scrollY }, "");
  });
}
