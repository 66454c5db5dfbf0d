const PAGE = 50;
const allRows = Array.from(columns.index.keys());
const twoPlaces = (value) => value.toFixed(2);
const shortLabel = (row) => `${columns.layer[row]}:${columns.index[row]}`;
const neuronLink = (_, row) => [element("a", { href: linkTo(row), title: labelOf(row) }, shortLabel(row)), row in data.examples && " ●"];
columns.row = allRows;

// Each column's key, title, classes and format.
const HEADERS = [
  ["row", "Neuron", "text", neuronLink],
  ["context", "Context", "", twoPlaces],
  ["n_contexts", "Groups", "wide", String],
  ["dpmi", "DPMI", "", twoPlaces],
  ["n_components", "Levels", "wide", String],
  ["separation", "Separation", "wide", twoPlaces],
  ["q_value", "q", "wide", (value) => value.toPrecision(1)],
  ["tokens", "Strongest tokens", "text", tokenChips],
  ["flags", "Flags", "wide text", (flags) => flags.replaceAll("_", " ").replaceAll(",", ", ")],
].filter(([key]) => key in columns);
const view = { key: HEADERS[1][0], descending: true, page: 0, sorted: [], rows: [], scroll: 0 };

function sortRows() {
  const values = view.key === "tokens" ? columns.tokens.map(String) : columns[view.key];
  const sign = view.descending ? -1 : 1;
  view.sorted = allRows.toSorted((a, b) => sign * ((values[a] > values[b]) - (values[a] < values[b])));
  filterRows();
}

function matches(row, query) {
  if (/^\d+:\d+$/.test(query)) return shortLabel(row) === query;
  const inLabel = /[.:]/.test(query) && query.length > 1 && labelOf(row).toLowerCase().includes(query);
  return inLabel || String(columns.index[row]) === query || columns.tokens?.[row].some((token) => token.toLowerCase().includes(query));
}

function filterRows() {
  const [site, flag, query] = ["site", "flag", "search"].map((id) => byId(id).value.trim().toLowerCase());
  const featured = byId("featured").checked;
  view.rows = view.sorted.filter((row) =>
    (!site || columns.site[row] === Number(site))
    && (!flag || (flag === "none" ? !columns.flags[row] : columns.flags[row].includes(flag)))
    && (!featured || row in data.examples)
    && (!query || matches(row, query)));
  showPage(0);
}

function headerCell([key, title, classes]) {
  const button = element("button", { "data-key": key }, title);
  button.onclick = () => {
    view.descending = key === view.key ? !view.descending : !["row", "tokens"].includes(key);
    view.key = key;
    sortRows();
    document.querySelector(`[data-key=${key}]`).focus();
  };
  const order = key !== view.key ? "none" : view.descending ? "descending" : "ascending";
  return element("th", { class: classes, "aria-sort": order }, button);
}

function showPage(page) {
  view.page = page;
  const start = page * PAGE, rows = view.rows.slice(start, start + PAGE), total = view.rows.length;
  const cells = (row) => HEADERS.map(([key, , classes, format]) => element("td", { class: classes }, format(columns[key][row], row)));
  byId("neurons").tHead.replaceChildren(element("tr", {}, HEADERS.map(headerCell)));
  byId("neurons").tBodies[0].replaceChildren(...rows.map((row) => element("tr", {}, cells(row))));
  byId("count").textContent = total ? `${start + 1}–${start + rows.length} of ${total.toLocaleString("en")}` : "No neuron matches.";
  byId("previous").disabled = page === 0;
  byId("next").disabled = start + PAGE >= total;
}

function route() {
  const row = location.hash.length > 1 ? allRows.findIndex((row) => linkTo(row) === location.hash) : -1;
  if (!byId("overview").hidden) view.scroll = scrollY;
  byId("overview").hidden = row >= 0;
  byId("neuron").hidden = row < 0;
  if (row >= 0) {
    const at = view.rows.indexOf(row);
    const step = (offset, text) => at >= 0 && at + offset in view.rows && element("a", { href: linkTo(view.rows[at + offset]) }, text);
    showNeuron(row, element("nav", {}, element("a", { href: "#" }, "All neurons"), step(-1, "← Previous"), step(1, "Next →")));
  }
  scrollTo(0, row >= 0 ? 0 : view.scroll);
}

byId("filters").oninput = filterRows;
byId("filters").onsubmit = (event) => event.preventDefault();
byId("previous").onclick = () => showPage(view.page - 1);
byId("next").onclick = () => showPage(view.page + 1);
// Following a link to "#" scrolls to the top, so the table's place is restored afterwards.
addEventListener("hashchange", route);
sortRows();
route();
