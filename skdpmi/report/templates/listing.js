// Which neurons the table lists, in what order, and the same list as a CSV file.

/**
 * What a View lists. An *item* is a position in `found` or, if nothing was searched, a row.
 * @typedef {object} Listing
 * @property {?Found} found - null if nothing was searched
 * @property {number[]} items - those that pass the filters, in the table's order
 * @property {number[]} rows - their neurons, each once
 * @property {number} nHidden - how many items the filters hide
 */

/** Return the row of the neuron that an item stands for. `found` is its Listing's. */
function rowOfItem(found, item) {
  return found ? found.row[item] : item;
}

/** Return whether the neuron in a row passes a View's filters. */
function passesFilters(view, row) {
  if (view.site !== "" && neurons.site[row] !== Number(view.site)) return false;
  if (view.verdict && settings.hasConcepts && cellOf("verdict", row) !== view.verdict) return false;
  if (view.flag === "") return true;
  if (view.flag === "none") return cellOf("flags", row) === "";
  return cellOf("flags", row).includes(view.flag);
}

/** Return an array with a number for each row, by which the column with this name is sorted. */
function sortKeysOf(name) {
  const column = neurons[`column:${name}`];
  if (!isTextColumn(name)) return column;
  const texts = neurons.categories[name];
  const rankOfText = new Map(texts.toSorted().map((text, rank) => [text, rank]));
  return Float32Array.from(column, (code) => rankOfText.get(texts[code]));
}

/**
 * Return a function that compares two rows by the column with this name, as `sort` wants it.
 * A neuron without a value comes last, in either direction.
 */
function comparisonBy(name, { isAscending }) {
  const keys = sortKeysOf(name);
  return (row, other) => {
    const key = keys[row];
    const otherKey = keys[other];
    if (Number.isNaN(key)) return Number.isNaN(otherKey) ? 0 : 1;
    if (Number.isNaN(otherKey)) return -1;
    return isAscending ? key - otherKey : otherKey - key;
  };
}

/** Return the function that compares two rows when no order was chosen, or null if none does. */
function defaultComparison() {
  if (settings.hasConcepts) {
    const byConfidence = comparisonBy("confidence", { isAscending: false });
    const isSeveral = Array.from(neurons.index, (_, row) => cellOf("verdict", row) === "several");
    return (row, other) => {
      if (isSeveral[row] === isSeveral[other]) return byConfidence(row, other);
      return isSeveral[row] ? -1 : 1;
    };
  }
  if (hasColumn("dpmi")) return comparisonBy("dpmi", { isAscending: false });
  return null;
}

/** Return the function that compares two rows in a View, or null if its items keep their order. */
function comparisonOf(view, found) {
  const isAscending = view.order === "ascending";
  if (view.sort === "neuron") return (row, other) => (isAscending ? row - other : other - row);
  if (hasColumn(view.sort)) return comparisonBy(view.sort, { isAscending });
  if (found) return null; // a search has put its best matches first
  return defaultComparison();
}

/** Search, filter and sort, and return a promise of a View's Listing. The latest is kept. */
const makeListing = remembered(async (view) => {
  const found = await search(view);
  const nItems = found ? found.row.length : neurons.index.length;
  const items = [];
  for (let item = 0; item < nItems; item++) {
    if (passesFilters(view, rowOfItem(found, item))) items.push(item);
  }

  const compareRows = comparisonOf(view, found);
  if (compareRows) {
    items.sort((item, other) => compareRows(rowOfItem(found, item), rowOfItem(found, other)));
  }

  // Several concepts of one neuron may have been found.
  const rows = found ? [...new Set(items.map((item) => found.row[item]))] : items;
  return { found, items, rows, nHidden: nItems - items.length };
});

/** Return a promise of a View's Listing. */
function listingOf(view) {
  // These do not change what is listed, so without them a step to the next page sorts nothing.
  return makeListing({ ...view, ...without([...MODEL_PARAMETERS, "neuron", "page", "row"]) });
}

/** Return a number or a text as one cell of a CSV file. NaN gives an empty one. */
function csvCell(value) {
  if (typeof value === "number") return exact(value);
  let text = value;
  // An apostrophe goes before text that a spreadsheet would run as a formula.
  if (/^\s*[=+\-@]|^[\t\r]/.test(text)) text = `'${text}`;
  if (/[",\r\n]/.test(text)) text = `"${text.replaceAll('"', '""')}"`;
  return text;
}

/** Return a list of numbers and texts as one line of a CSV file, with its end. */
function csvLine(values) {
  return `${values.map(csvCell).join(",")}\r\n`;
}

/** Have the browser save every score of the neurons in some rows as CSV. Returns nothing. */
function downloadCsv(rows) {
  const lines = [csvLine(["neuron", ...neurons.columnNames])];
  for (const row of rows) {
    const values = neurons.columnNames.map((name) => cellOf(name, row));
    lines.push(csvLine([labelOf(row), ...values]));
  }
  const file = new Blob(lines, { type: "text/csv" });
  element("a", { href: URL.createObjectURL(file), download: "neurons.csv" }).click();
}
