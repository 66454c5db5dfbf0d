// Build elements, and spell numbers and text for a reader.
// Children become text nodes, so nothing from a corpus is ever parsed as HTML.

/**
 * What an element can hold. Lists may nest. False, null, undefined and "" stand for nothing, so
 * `isShown && node` is a node that is there only sometimes.
 * @typedef {Node | string | number | false | null | undefined | Content[]} Content
 */

/** What Python says of this page. `_page.py` makes it. */
const settings = JSON.parse(byId("settings").textContent);

/** Return the element with this id, or null if the page has none. */
function byId(id) {
  return document.getElementById(id);
}

/** Return a list of Content as a flat list of nodes and texts, without what stands for nothing. */
function flattened(children) {
  return children.flat(Infinity).filter((child) => child || child === 0);
}

/**
 * Give a node attributes and a list of children, and return that node.
 * An attribute whose value is a function, such as `onclick`, becomes a handler.
 */
function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") {
      node[name] = value;
    } else {
      node.setAttribute(name, value);
    }
  }
  node.append(...flattened(children));
  return node;
}

/** Return a new HTML element with this tag, attributes and Content. */
function element(tag, attributes, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

/** Return a new SVG element with this tag, attributes and Content. */
function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  return filled(node, attributes, children);
}

/** Replace all that a node holds with this Content. Returns nothing. */
function show(node, ...children) {
  node.replaceChildren(...flattened(children));
}

/** Return a grey paragraph with this Content. */
function note(...children) {
  return element("p", { class: "muted" }, children);
}

/** Return a grey span with this Content. */
function muted(...children) {
  return element("span", { class: "muted" }, children);
}

/** Return a paragraph with a text that says what went wrong. A screen reader announces it. */
function problem(text) {
  return element("p", { class: "caveat", role: "alert" }, text);
}

/** Return a number as text, with three significant digits at most. */
function brief(number) {
  return String(Number(number.toPrecision(3)));
}

/** Return a number as text, with the seven digits that a float32 holds. NaN gives "". */
function exact(number) {
  if (Number.isNaN(number)) return "";
  return String(Number(number.toPrecision(7)));
}

/** Return a number as text, with two decimals. NaN gives "". */
function twoDecimals(number) {
  if (Number.isNaN(number)) return "";
  return number.toFixed(2);
}

/** Return a share from 0 to 1 as a whole percentage, such as "42%". NaN gives "". */
function percent(share) {
  if (Number.isNaN(share)) return "";
  return `${Math.round(100 * share)}%`;
}

/** Return a count with its noun, such as "1 level" or "1,200 levels". */
function counted(count, noun) {
  if (count === 1) return `1 ${noun}`;
  return `${count.toLocaleString("en")} ${noun}s`;
}

/** Return the CSS colour of the concept with this number. A negative number is the rest. */
function colourOf(concept) {
  if (concept < 0) return settings.restColour;
  return settings.colours[concept];
}

/**
 * Return a text with signs in place of the controls that would break its line or reverse it.
 * Tabs and spaces stay as they were typed.
 */
function visible(text) {
  const onOneLine = text.replaceAll("\n", "↵");
  return onOneLine.replace(/[\0-\x08\x0b-\x1f\u202a-\u202e\u2066-\u2069]/g, "·");
}

/** Return a token with signs for its white space, which cannot be told apart outside a text. */
function spelled(token) {
  const withSigns = token.replaceAll("\t", "⇥").replaceAll("\r", "␍").replace(/[^\S\n]/g, "␣");
  // Four or more of one sign are easier to read as a count.
  return visible(withSigns).replace(/([␣⇥↵])\1{3,}/g, (run, sign) => `${sign}×${run.length}`);
}

/** Return a list with a small box for each of some tokens. */
function chips(tokens) {
  return tokens.map((token) => element("bdi", { class: "chip" }, spelled(token)));
}

/**
 * Return a function that calls the async function `work`, and keeps its latest `size` promises by
 * their arguments. One that fails is forgotten, so that it is tried again.
 */
function remembered(work, size = 1) {
  const promises = new Map();
  return (...values) => {
    const key = JSON.stringify(values);
    if (!promises.has(key)) {
      if (promises.size >= size) {
        const [oldestKey] = promises.keys();
        promises.delete(oldestKey);
      }
      const promise = work(...values);
      promise.catch(() => promises.delete(key));
      promises.set(key, promise);
    }
    return promises.get(key);
  };
}
