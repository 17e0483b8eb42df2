// Making elements. Children become text nodes, so no data is ever parsed as HTML.

function el(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child || child === 0) element.append(child);
  return element;
}

function table(header, rows) {
  const head = el("tr", {}, header.map((title) => el("th", { scope: "col" }, title)));
  const body = rows.map(([first, ...rest]) =>
    el("tr", {}, el("th", { scope: "row" }, first), rest.map((content) => el("td", {}, content))));
  return el("div", { class: "scroll" }, el("table", {}, el("thead", {}, head), el("tbody", {}, body)));
}

// A list of labelled facts, without the empty ones.
function facts(entries) {
  const present = Object.entries(entries).filter(([, value]) => value === 0 || (value && value.length !== 0));
  return el("dl", {}, present.map(([label, value]) => [el("dt", {}, label), el("dd", {}, value)]));
}

// The catalogue marks code with backticks.
const prose = (text) => text?.split("`").map((part, index) => (index % 2 ? el("code", {}, part) : part));

const naturally = new Intl.Collator("en", { numeric: true }).compare;
const distinct = (values) => [...new Set(values)].sort(naturally);

function groupBy(items, keysOf) {
  const groups = new Map();
  for (const item of items) {
    for (const key of [keysOf(item)].flat()) {
      if (!groups.has(key)) groups.set(key, []);
      groups.get(key).push(item);
    }
  }
  return groups;
}

async function unpack(id) {
  const text = atob(document.getElementById(id).textContent);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}
