const data = JSON.parse(document.getElementById("data").textContent);
const columns = data.columns;
const byId = (id) => document.getElementById(id);
const labelOf = (row) => `${data.paths[columns.site[row]]}:${columns.index[row]}`;
const linkTo = (row) => "#" + encodeURI(labelOf(row));
const brief = (number) => String(Number(number.toPrecision(3)));

// Children become text nodes, so nothing from a corpus is ever parsed as HTML.
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}
const element = (tag, attributes, ...children) =>
  fill(document.createElement(tag), attributes, children);
const shape = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const visible = (text) => text.replace(/\r?\n/g, "↵").replace(/[\0-\x1f\u202a-\u202e\u2066-\u2069]/g, "·");
const tokenChips = (tokens) => tokens.map((token) => element("span", { class: "token" }, visible(token)));
