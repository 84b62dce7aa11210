// All that is known of one event.

const MOST_NAMES = 12;
const MOST_ASIDE = 2;
const TOKENS = new RegExp(
  [
    String.raw`(?<aside>#.*|^\s*test\b[^]*)`,
    String.raw`(?<literal>"(?:[^"\\\n]|\\.)*"|\b(?:\d[\d.e]*|true|false)\b)`,
    String.raw`(?<keyword>->|→|\b(?:rule|for|in|where|let|as|warn|builtin|shared|and|or|not|if|else)\b)`,
    String.raw`(?<op>\b\w+(?=\())`,
  ].join("|"),
  "gm",
);

function describe(event) {
  const rule = rules.get(event.rule);
  const where = event.program ? `${place(event)}, in program ${event.program}` : place(event);
  return [
    element(
      "div",
      {},
      element("h2", { class: event.kind }, event.rule, badge(event)),
      element("p", { class: "name quiet" }, where),
    ),
    event.message && message(event),
    drawings(event),
    part("Bindings", event.bindings.length && pairs(event.bindings.map(binding))),
    rule
      ? part(`Rule, from ${rule.place}`, element("p", {}, quoted(rule.doc)), source(rule.text))
      : part("Rule", element("p", {}, quoted(`The flag \`--${event.rule}\` asked for this.`))),
    part("Nodes", pairs(nodeLists(event))),
  ].filter(Boolean);
}

const part = (title, first, ...rest) =>
  first && element("div", {}, element("h3", {}, title), first, rest);
const binding = ([name, value]) => [element("code", {}, name), element("code", {}, value)];
const quoted = (text) =>
  text.split("`").map((piece, at) => (at % 2 ? element("code", {}, piece) : piece));

function pairs(rows) {
  const cells = rows.flatMap(([term, value]) => [
    element("dt", {}, term),
    element("dd", {}, value),
  ]);
  return element("dl", { class: "pairs" }, cells);
}

function message(event) {
  const moot = event.isMoot ? " A later rewrite removed the node, so nothing was held back." : "";
  const meaning = event.code && element("p", { class: "quiet" }, data.meanings[event.code], moot);
  return element(
    "div",
    { class: `message ${event.kind}` },
    element("p", {}, quoted(event.message)),
    meaning,
  );
}

function nodeLists(event) {
  const lists = {
    Root: [event.root],
    "In the way": event.blame ? [event.blame] : [],
    Read: event.consumed,
    Removed: event.removed,
    Added: event.added,
    Edited: event.edited,
  };
  return Object.entries(lists)
    .filter(([, names]) => names.length)
    .map(([label, names]) => [label, nodeList(names)]);
}

/** Choosing a node searches for all that happened to it. */
function nodeList(names) {
  const link = (name) => element("button", { class: "name", "data-node": name }, name);
  const shown = names.slice(0, MOST_NAMES).map(link);
  if (names.length <= MOST_NAMES) return shown;
  const more = element(
    "details",
    {},
    element("summary", {}, `${number(names.length - MOST_NAMES)} more`),
  );
  const fill = () =>
    more.append(element("p", { class: "name" }, names.slice(MOST_NAMES).join(", ")));
  more.addEventListener("toggle", fill, { once: true });
  return [...shown, more];
}

function drawings(event) {
  if (!event.before.length) return null;
  const used = new Set();
  const figure = (caption, drawn, marks) => {
    const sets = Object.entries(marks).map(([mark, names]) => [mark, new Set(names)]);
    const classOf = (name) => {
      const mark = sets.find(([, names]) => names.has(name))?.[0] ?? "";
      used.add(mark);
      return name === event.root ? `${mark} root` : mark;
    };
    const [mark, all] = sets[0];
    const shown = drawn.filter(([name]) => all.has(name)).length;
    const partly =
      event.step && shown < all.size
        ? `, with ${shown} of the ${number(all.size)} nodes ${mark}`
        : "";
    const picture = drawn.length
      ? draw(focused(drawn, event), classOf, event.root)
      : element("p", { class: "quiet" }, "Nothing takes its place.");
    return element(
      "figure",
      {},
      element("figcaption", {}, caption + partly),
      element("div", {}, picture),
    );
  };
  const figures = event.step
    ? [
        figure("Before", event.before, { removed: event.removed, read: event.consumed }),
        figure("After", event.after, { added: event.added, edited: event.edited }),
      ]
    : [figure("The match", event.before, { blamed: [event.blame], matched: [event.root] })];
  const key = (mark) =>
    element("span", { class: `dot ${mark}` }, mark === "blamed" ? "in the way" : mark);
  const hasControls = [...event.before, ...event.after].some(([, , inputs]) =>
    inputs.some((i) => i[0] === "^"),
  );
  const keys = [
    ...[...used].filter(Boolean).map(key),
    hasControls && element("span", {}, "╌╌ control edge"),
  ];
  return element(
    "div",
    {},
    element("div", { class: "drawings" }, figures),
    element("p", { class: "legend" }, keys),
  );
}

/** A user of the match may have many other inputs, which say nothing about it. One box stands for them. */
function focused(drawn, event) {
  const changed = new Set([
    event.root,
    event.blame,
    ...event.removed,
    ...event.added,
    ...event.successors,
  ]);
  const isOpened = new Map(drawn.map(([name, , inputs]) => [name, inputs.length > 0]));
  const sourceOf = (input) => parseInput(input, isOpened).name;
  const ofChanged = drawn.filter(([name]) => changed.has(name)).flatMap(([, , inputs]) => inputs);
  const near = new Set([...changed, ...ofChanged.map(sourceOf)]);
  const isAside = (input) => !near.has(sourceOf(input)) && !isOpened.get(sourceOf(input));
  const nodes = drawn.flatMap(([name, op, inputs]) => {
    const aside = inputs.filter(isAside);
    if (aside.length <= MOST_ASIDE) return [[name, op, inputs]];
    const others = `${OTHERS}${name}`;
    const edge = aside.every((input) => input[0] === "^") ? `^${others}` : others;
    return [
      [name, op, [...inputs.filter((input) => !isAside(input)), edge]],
      [others, "…", []],
    ];
  });
  const used = new Set(
    nodes.flatMap(([, , inputs]) => inputs.map((input) => parseInput(input, isOpened).name)),
  );
  return nodes.filter(
    ([name, , inputs]) =>
      inputs.length || used.has(name) || changed.has(name) || event.edited.includes(name),
  );
}

function source(text) {
  const pieces = [];
  let done = 0;
  for (const found of text.matchAll(TOKENS)) {
    const kind = Object.keys(found.groups).find((name) => found.groups[name]);
    pieces.push(text.slice(done, found.index), element("span", { class: kind }, found[0]));
    done = found.index + found[0].length;
  }
  return element("pre", {}, pieces, text.slice(done));
}
