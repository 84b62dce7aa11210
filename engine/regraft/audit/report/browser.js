// The list of events, its filters and its keys. Only the rows in view exist.

const ROW_HEIGHT = 46; // as in page.css
const TALLEST = 8e6; // pixels: browsers cannot scroll much further
const [browser, form, search, list, rows, detail, count] = [
  "browser",
  "filters",
  "search",
  "list",
  "rows",
  "detail",
  "count",
].map((id) => document.getElementById(id));
const menus = Object.fromEntries(
  ["kind", "rule", "code"].map((id) => [id, document.getElementById(id)]),
);

let shown = []; // the indexes of the events that pass the filters
let chosen = -1; // a position in `shown`

/** How many pixels of rows one pixel of scrolling passes. It is 1 unless they are very many. */
function speed() {
  const [full, view] = [shown.length * ROW_HEIGHT, list.clientHeight];
  return full > TALLEST ? (full - view) / (TALLEST - view) : 1;
}

function paint() {
  const top = list.scrollTop * speed();
  const first = Math.floor(top / ROW_HEIGHT);
  const visible = shown.slice(first, Math.ceil((top + list.clientHeight) / ROW_HEIGHT));
  const made = visible.map((index, at) => row(index, first + at, list.scrollTop - top));
  const nothing = data.events.length ? "No event passes the filters." : "No rule matched.";
  rows.replaceChildren(...(shown.length ? made : [element("p", { class: "quiet" }, nothing)]));
}

function row(index, position, offset) {
  const event = eventAt(index);
  const made = element(
    "div",
    {
      role: "option",
      id: `row-${index}`,
      class: event.kind,
      "aria-selected": position === chosen,
      "aria-posinset": position + 1,
      "aria-setsize": shown.length,
    },
    element("span", { class: "dot" }, event.rule),
    badge(event),
    element("span", { class: "name" }, element("bdi", {}, place(event))),
  );
  made.style.top = `${position * ROW_HEIGHT + offset}px`;
  made.addEventListener("click", () => go(position));
  return made;
}

function choose(position) {
  chosen = Math.min(Math.max(position, 0), shown.length - 1);
  const [top, view] = [chosen * ROW_HEIGHT, list.clientHeight];
  list.scrollTop =
    Math.min(top, Math.max(list.scrollTop * speed(), top + ROW_HEIGHT - view)) / speed();
  list.setAttribute("aria-activedescendant", chosen < 0 ? "" : `row-${shown[chosen]}`);
  paint();
  detail.replaceChildren(...(chosen < 0 ? [] : describe(eventAt(shown[chosen]))));
  detail.scrollTop = 0;
  detail.querySelectorAll("figure > div").forEach(centre);
}

/** A drawing that is larger than its frame opens on its root. */
function centre(frame) {
  const [inner, outer] = [frame.querySelector(".root"), frame].map((box) =>
    box?.getBoundingClientRect(),
  );
  if (!inner) return;
  frame.scrollLeft = inner.x + inner.width / 2 - outer.x - outer.width / 2;
  frame.scrollTop = inner.y + inner.height / 2 - outer.y - outer.height / 2;
}

/** The address names the event, so that it can be sent to someone. */
function go(position) {
  choose(position);
  if (chosen >= 0) history.replaceState(null, "", `#event-${shown[chosen] + 1}`);
}

function filter(keep = shown[chosen]) {
  shown = select(search.value, {
    kind: menus.kind.value,
    rule: menus.rule.value,
    code: menus.code.value,
  });
  rows.style.height = `${Math.min(shown.length * ROW_HEIGHT, TALLEST)}px`;
  const all = `${number(data.events.length)} event${data.events.length === 1 ? "" : "s"}`;
  count.value = shown.length === data.events.length ? all : `${number(shown.length)} of ${all}`;
  choose(shown.indexOf(keep));
}

function only({ query = "", rule = "", keep } = {}) {
  form.reset();
  [search.value, menus.rule.value] = [query, rule];
  filter(keep);
}

function reveal(control) {
  browser.scrollIntoView({ block: "nearest" });
  control.focus({ preventScroll: true });
}

function openAddress() {
  const wanted = /^#event-(\d+)$/.exec(location.hash);
  if (!wanted) return;
  only({ keep: wanted[1] - 1 });
  reveal(list);
}

/** What a key does where it was pressed, if anything. */
function action({ key, target }) {
  const page = Math.max(1, Math.floor(list.clientHeight / ROW_HEIGHT) - 1);
  const arrow = { ArrowDown: 1, ArrowUp: -1 }[key];
  if (key === "Escape") return () => reveal(list);
  if (target === search)
    return arrow ? () => go(chosen + arrow) : key === "Enter" && (() => reveal(list));
  if (target.matches("select")) return null;
  if (key === "/") return () => (reveal(search), search.select());
  if (arrow && target.matches("#rules button")) {
    return () =>
      target
        .closest("tbody")
        .rows[target.closest("tr").sectionRowIndex + arrow]?.querySelector("button")
        .focus();
  }
  if (target === list && key === "Enter") return () => detail.focus();
  const far = { PageDown: page, PageUp: -page, End: Infinity, Home: -Infinity }[key];
  const move = { j: 1, k: -1 }[key] ?? (target === list && (arrow ?? far));
  return move && (() => (go(chosen + move), reveal(list)));
}

document.addEventListener("keydown", (press) => {
  const act =
    !(press.ctrlKey || press.metaKey || press.altKey || press.isComposing) && action(press);
  if (!act) return;
  press.preventDefault();
  act();
});
document.addEventListener("click", ({ target }) => {
  const name = target.closest("[data-node]")?.dataset.node;
  if (name) only({ query: name.includes('"') ? name : `"${name}"` });
  else if (target.matches("#rules button")) only({ rule: target.textContent });
  else if (target.matches("#clear")) only();
  else return;
  reveal(list);
});
form.addEventListener("input", () => filter());
form.addEventListener("submit", (submission) => submission.preventDefault());
list.addEventListener("scroll", paint);
window.addEventListener("resize", paint);
window.addEventListener("hashchange", openAddress);
filter();
openAddress();
