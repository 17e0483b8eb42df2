// The data, and the state, which lives in the URL's fragment so that any view can be shared.

const data = await unpack("index");
const cellsById = new Map(data.cells.map((cell, position) => [cell.id, Object.assign(cell, { position })]));
const FACETS = ["recipe", "saver", "format", "loader", "treatment", "verdict", "mode"];
const PAGE_SIZE = 100;

const state = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
const valuesOf = (cell, facet) => (facet === "mode" ? cell.modes : [cell[facet]]);

// The address of the current state with these changes. Any but opening a cell goes back to the first page.
function address(changes) {
  const next = { ...state(), ...("cell" in changes ? {} : { page: "" }), ...changes };
  return "#" + new URLSearchParams(Object.entries(next).filter(([, value]) => value));
}

const link = (changes, ...children) => el("a", { href: address(changes) }, children);

function filtered() {
  const now = state();
  const facets = FACETS.filter((facet) => now[facet]);
  const text = (now.q ?? "").toLowerCase();
  return data.cells.filter((cell) =>
    facets.every((facet) => valuesOf(cell, facet).includes(now[facet])) &&
    (!now.surprises || cell.unexpected) &&
    (!text || `${cell.id} ${cell.modes} ${cell.reason}`.toLowerCase().includes(text)));
}

// One page of a long list, as a table with links to the others.
function paged(items, header, toRow) {
  const pages = Math.ceil(items.length / PAGE_SIZE);
  const page = Math.min(Math.max(parseInt(state().page) || 1, 1), pages);
  const rows = items.slice((page - 1) * PAGE_SIZE, page * PAGE_SIZE).map(toRow);
  const turner = el("p", { class: "pages" },
    page > 1 && link({ page: page - 1 }, "Previous"),
    el("span", {}, `Page ${page} of ${pages}, ${items.length} rows`),
    page < pages && link({ page: page + 1 }, "Next"));
  return [pages > 1 && turner, table(header, rows)];
}

// Each verdict has its own letter or word, so none depends on colour.
const badge = (verdict, text = verdict) => el("span", { class: `verdict ${verdict}`, title: verdict }, text);
const surprise = () => el("span", { class: "surprise", title: "unexpected" }, "!");

function counts(cells, label = (verdict) => data.marks[verdict]) {
  const groups = groupBy(cells, (cell) => cell.verdict);
  const present = Object.keys(data.marks).filter((verdict) => groups.has(verdict));
  return present.map((verdict) => badge(verdict, `${groups.get(verdict).length}${label(verdict)}`));
}
