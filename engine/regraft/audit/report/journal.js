// The events, as `_data` in __init__.py wrote them, and searching them.

const data = JSON.parse(document.getElementById("data").textContent);
const rules = new Map(data.rules);
const FIELDS = [
  "step",
  "program",
  "isMoot",
  "kind",
  "rule",
  "graph",
  "root",
  "code",
  "message",
  "blame",
  "bindings",
  "removed",
  "added",
  "edited",
  "successors",
  "consumed",
  "before",
  "after",
];
const FIRST_TEXT = FIELDS.indexOf("kind");
const AT = Object.fromEntries(FIELDS.map((field, at) => [field, at]));
const lowered = data.texts.map((text) => text.toLowerCase());

const decoded = (item) => (Array.isArray(item) ? item.map(decoded) : data.texts[item]);

/** An event is decoded only when it is shown. */
function eventAt(index) {
  const values = data.events[index].map((item, at) => (at < FIRST_TEXT ? item : decoded(item)));
  return Object.fromEntries(FIELDS.map((field, at) => [field, values[at]]));
}

/** The indexes of the events that pass the filters, and have every word of `query`. */
function select(query, filters) {
  const wanted = Object.entries(filters).filter(([, text]) => text);
  const searches = (query.toLowerCase().match(/"[^"]+"|\S+/g) ?? []).map(textsWith);
  const found = [];
  data.events.forEach((row, index) => {
    const passes = wanted.every(([field, text]) => data.texts[row[AT[field]]] === text);
    if (passes && searches.every((hits) => mentions(row, hits))) found.push(index);
  });
  return found;
}

/** For each text, whether it holds the word. A word in quotes must be the whole text. */
function textsWith(word) {
  const whole = /^"(.+)"$/.exec(word)?.[1];
  return lowered.map((text) => (whole ? text === whole : text.includes(word)));
}

/** Of the drawings, only the ops of the nodes that the event is about count. */
function mentions(row, hits) {
  const has = (item) => (Array.isArray(item) ? item.some(has) : hits[item]);
  for (let at = FIRST_TEXT; at < AT.before; at++) if (has(row[at])) return true;
  const hasOp = (drawn, names) =>
    drawn.some(([name, op]) => hits[op] && (name === row[AT.root] || names.includes(name)));
  return hasOp(row[AT.before], row[AT.removed]) || hasOp(row[AT.after], row[AT.added]);
}

/** An element. Strings among its children become text, never markup. */
function element(tag, attributes = {}, ...children) {
  const [, isSvg, name] = /^(svg:)?(.*)$/.exec(tag);
  const made = isSvg
    ? document.createElementNS("http://www.w3.org/2000/svg", name)
    : document.createElement(name);
  for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, value);
  made.append(...children.flat().filter(Boolean));
  return made;
}

const number = (count) => count.toLocaleString("en");
const verdict = ({ step, code }) =>
  step ? `step ${number(step)}` : code ? `skip: ${code}` : "warning";
const badge = (event) => element("span", { class: "badge" }, verdict(event));
const place = (event) => (event.graph ? `${event.graph}::${event.root}` : event.root);
