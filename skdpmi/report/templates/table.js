// The overview: the cards of the clearest neurons, and one page of the table of all.

/**
 * @typedef {object} Column
 * @property {string} name - in the scores
 * @property {string} title
 * @property {"text" | "wide"} style - its CSS class: set to the left, or only on a wide screen
 * @property {function(string | number): Content} [format] - spells one of its values
 */

const ROWS_PER_PAGE = 50;
/** A neuron without concepts is summed up by the tokens of this many of its strongest inputs. */
const N_SUMMARY_EXAMPLES = 16;
/** Of those tokens, this many are shown. */
const N_SUMMARY_TOKENS = 5;

/** A file holds no centres of concepts beyond a peak, so it cannot tell which of them are alike. */
const ONLY_PEAKS_TEXT =
  "This file lists only concepts of neurons' strongest inputs. skdpmi serve lists the others too.";

const NEURON_COLUMN = { name: "neuron", title: "Neuron", style: "text" };
/** The table shows those of these Columns that the profile has. */
const SCORE_COLUMNS = [
  { name: "verdict", title: "Verdict", style: "text", format: verdictBadge },
  { name: "confidence", title: "Confidence", style: "wide", format: percent },
  { name: "polysemanticity", title: "Polysemanticity", style: "wide", format: twoDecimals },
  { name: "explained", title: "Explained", style: "wide", format: percent },
  { name: "spread", title: "Spread", style: "wide", format: twoDecimals },
  { name: "dpmi", title: "DPMI", style: "wide", format: twoDecimals },
  ...settings.addedColumns.map((name) => ({ name, title: name, style: "text", format: cellText })),
];

/** Return a promise of a list item with the neuron in a row, and the concepts of its verdict. */
async function clearestCard(row) {
  const { concepts } = await tagEvidenceOf(row);
  const mainConcepts = concepts.filter((concept) => {
    return concept.isPeak && concept.end === cellOf("end", row);
  });
  return element("li", {}, neuronLink(row), mainConcepts.map(conceptTag));
}

/** Return a promise of a list of items: the neurons that most surely have several concepts. */
const clearestCards = remembered(async () => {
  if (settings.clearest.length === 0) return [element("li", {}, "No neuron has several concepts.")];
  return Promise.all(settings.clearest.map(clearestCard));
});

/** Return the heading of a Column in a View, with a button that sorts by it or turns the order. */
function headerCell(column, view) {
  let direction = "none";
  // At a first click, neurons go from the first, and scores from the highest.
  let willAscend = column.name === "neuron";
  if (column.name === view.sort) {
    direction = view.order || "descending";
    willAscend = direction !== "ascending";
  }
  const changes = { sort: column.name, order: willAscend ? "ascending" : "", page: "", row: "" };
  const attributes = { "data-key": column.name, onclick: () => navigate(hashOf(changes)) };
  const button = element("button", attributes, column.title);
  return element("th", { class: column.style, "aria-sort": direction }, button);
}

/** Return a condition, a { name, value } of a kept column, as in "have the shelf upper". */
function conditionText({ name, value }) {
  return `have the ${columnTitle(name)} ${visible(value)}`;
}

/** Return a text that says why a Hit matches a View's search, or "" if there is nothing to say. */
function reasonOf(view, hit) {
  if (view.at !== "" || hit.match === null) return "";
  if (view.like) return `Concept ${hit.concept} has a likeness of ${twoDecimals(hit.match)}`;

  const facts = [];
  const words = visible(view.q.trim());
  if (words) facts.push(hasTokens ? `are on “${words}”` : `have “${words}”`);
  if (view.where) facts.push(conditionText(conditionOf(view.where)));
  const whose = hit.concept === WHOLE_NEURON ? "its" : `concept ${hit.concept}’s`;
  return `${hit.count} of ${whose} ${hit.size} examples ${facts.join(" and ")}`;
}

/**
 * Return Content that sums up a neuron from its evidence: the tags of its peak's concepts, or else
 * that of its largest other concept, or else the tokens of its strongest inputs.
 */
function firingSummary({ concepts, examples }) {
  const ofPeak = concepts.filter((concept) => concept.isPeak);
  if (ofPeak.length > 0) return ofPeak.map(conceptTag);
  const [largest] = beyondPeak(concepts);
  if (largest) {
    return [conceptTag(largest), muted(`${shareText(largest.rangeShare)} of strong inputs`)];
  }
  if (!hasTokens) return null;
  const tokens = examples.slice(0, N_SUMMARY_EXAMPLES).map((example) => tokenOf(example.place));
  const leading = commonest(tokens).slice(0, N_SUMMARY_TOKENS);
  return chips(leading.map(([token]) => token));
}

/** Return Content for the last cell of a Hit's row: its concept, why it matches, and an example. */
function hitSummary(view, hit, evidence) {
  const concept = evidence.concepts[hit.concept]; // there is none for WHOLE_NEURON
  const reason = reasonOf(view, hit);
  return [
    concept ? conceptTag(concept) : firingSummary(evidence),
    reason && element("div", { class: "reason muted" }, reason),
    hit.place >= 0 && element("div", { class: "hit" }, excerpt(hit.place)),
  ];
}

/** Return a promise of the table's row for one item of a View's Listing, with these Columns. */
async function tableRow(item, { view, listing, columns }) {
  const row = rowOfItem(listing.found, item);
  const evidence = await tagEvidenceOf(row);
  const summary = listing.found
    ? hitSummary(view, hitAt(listing.found, item), evidence)
    : firingSummary(evidence);
  const scoreCells = columns.map((column) => {
    return element("td", { class: column.style }, column.format(cellOf(column.name, row)));
  });
  return element("tr", { "aria-current": labelOf(row) === view.row }, [
    element("td", { class: "text" }, neuronLink(row)),
    scoreCells,
    element("td", { class: "text flowing" }, summary),
  ]);
}

/** Return a text that says what a View searches for. */
function searchTitle(view) {
  if (view.like) {
    const title = `Concepts like ${visible(view.like)}`;
    if (settings.mode === "served") return title;
    return `${title}, among those of the neurons’ peaks (skdpmi serve finds the others too)`;
  }
  let title = settings.hasConcepts ? "Concepts" : "Neurons";
  if (view.q.trim()) title += ` on the words “${visible(view.q.trim())}”`;
  if (view.where) title += ` whose examples ${conditionText(conditionOf(view.where))}`;
  return title;
}

/** Return a paragraph that counts a Listing's good matches by layer, or null if it has none. */
function matchesNote({ found, items }) {
  const goodItems = items.filter((item) => found.match[item] >= 0.5);
  const rows = [...new Set(goodItems.map((item) => found.row[item]))];
  if (rows.length === 0) return null;
  const bySite = commonest(rows.map((row) => neurons.site[row]));
  bySite.sort(([site], [otherSite]) => site - otherSite);
  const counts = bySite.map(([site, count]) => `${count} in layer ${settings.sites[site].short}`);
  const total = counted(rows.length, "neuron");
  return note(`${total} with a match of a half or more: ${counts.join(", ")}.`);
}

/** Return a list of paragraphs, one for each kept column of which a View's query is a value. */
function columnSuggestions(view) {
  if (view.where || view.like) return [];
  return conditionsNamed(view.q).map((condition) => {
    const changes = { q: "", where: `${condition.name}=${condition.value}`, page: "" };
    return element("p", { class: "column-match" }, [
      `That is also a value of the column ${columnTitle(condition.name)}. `,
      link(changes, {}, `List those whose examples ${conditionText(condition)}`),
    ]);
  });
}

/** Return a paragraph that says how many of a Listing's matches are hidden, or null if none is. */
function hiddenNote({ nHidden }) {
  if (nHidden === 0) return null;
  return element("p", { id: "hidden" }, [
    `The filters hide ${nHidden.toLocaleString("en")} of the matches. `,
    link({ ...without(FILTERS), page: "" }, {}, "Clear the filters"),
  ]);
}

/** Return Content that says what a View's Listing holds, and what else its query may mean. */
function tableCaption(view, listing) {
  if (view.at !== "") {
    const place = places.observation.indexOf(Number(view.at));
    const sentence = element("p", {}, "These neurons have this input among their strongest.");
    return [sentence, place >= 0 && excerpt(place)];
  }
  if (!listing.found) {
    if (view.sort || !settings.hasConcepts) return null;
    return note("Neurons with several concepts come first, and the surest of them lead.");
  }
  const isNeuronsName = listing.found.match[0] === null;
  if (isNeuronsName) return [note("Enter opens the neuron."), hiddenNote(listing)];
  return [
    element("h3", {}, searchTitle(view)),
    view.like && settings.mode !== "served" && note(ONLY_PEAKS_TEXT),
    matchesNote(listing),
    columnSuggestions(view),
    hiddenNote(listing),
  ];
}

/** Have a button make some changes to the View, or grey it out for null. Returns nothing. */
function connectStep(button, changes) {
  // A button that is really disabled would lose the keyboard's focus.
  button.setAttribute("aria-disabled", changes === null);
  button.onclick = () => {
    if (changes) navigate(hashOf(changes));
  };
}

/** Return the number, from 1, of the page of a Listing that a View asks for. It may not exist. */
function wantedPage(view, { found, items }) {
  const [wantedRow] = rowsNamed(view.row);
  if (wantedRow !== undefined) {
    const position = items.findIndex((item) => rowOfItem(found, item) === wantedRow);
    if (position >= 0) return 1 + Math.floor(position / ROWS_PER_PAGE);
  }
  return Math.floor(Number(view.page)) || 1;
}

/** Return a text such as "51–100 of 640" for the page of a Listing that begins at `start`. */
function countText({ found, items, nHidden }, start) {
  if (items.length > 0) {
    const stop = Math.min(start + ROWS_PER_PAGE, items.length);
    return `${start + 1}–${stop} of ${items.length.toLocaleString("en")}`;
  }
  if (found && nHidden > 0) return "The filters hide every match.";
  return "No neuron matches.";
}

/** Load a View's table. Returns a promise of a function without arguments, which draws it. */
async function prepareTable(view) {
  const listing = await listingOf(view);
  const nPages = Math.max(1, Math.ceil(listing.items.length / ROWS_PER_PAGE));
  const page = Math.min(Math.max(1, wantedPage(view, listing)), nPages);
  const start = (page - 1) * ROWS_PER_PAGE;
  const items = listing.items.slice(start, start + ROWS_PER_PAGE);
  const columns = SCORE_COLUMNS.filter((column) => hasColumn(column.name));
  const body = await Promise.all(items.map((item) => tableRow(item, { view, listing, columns })));

  return () => {
    const headers = [NEURON_COLUMN, ...columns].map((column) => headerCell(column, view));
    headers.push(element("th", { class: "text" }, "Fires on"));
    show(byId("at"), tableCaption(view, listing));
    show(byId("neurons").tHead, element("tr", {}, headers));
    show(byId("neurons").tBodies[0], body);
    byId("count").textContent = countText(listing, start);
    connectStep(byId("previous"), page > 1 ? { page: page - 1, row: "" } : null);
    connectStep(byId("next"), page < nPages ? { page: page + 1, row: "" } : null);
    byId("download").onclick = () => downloadCsv(listing.rows);
  };
}
