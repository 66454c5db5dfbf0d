// The concepts on a neuron's page. Its *strongest* inputs are its peak, which gives the verdict.
// Its *strong* inputs are its whole range, which is far wider.

/** A concept's card shows this many examples. Pictures stand in rows of two or three. */
const EXAMPLES_PER_CARD = settings.kind === "image" ? 6 : 5;
/** A card names this many of a kept column's values. */
const VALUES_PER_COLUMN = 3;
/** Of an end's concepts beyond its peak, this many are shown until the others are asked for. */
const N_UNFOLDED = 6;

/** Return a list of those of some Concepts that are beyond the peak, the largest first. */
function beyondPeak(concepts) {
  const others = concepts.filter((concept) => !concept.isPeak);
  return others.sort((one, other) => other.rangeShare - one.rangeShare);
}

/** Return a share as a whole percentage, but "under 1%" for one that would be rounded to 0. */
function shareText(share) {
  if (share > 0 && share < 0.005) return "under 1%";
  return percent(share);
}

/** Return a list of paragraphs that say where some Examples come from, by each kept column. */
function originNotes(examples) {
  if (examples.length === 0) return [];
  // Each document has a file and an index of its own, so those two group nothing.
  const names = Object.keys(places.labels).filter((name) => name !== "file" && name !== "index");
  return names.map((name) => {
    const values = examples.map((example) => keptValue(name, example.place));
    const leading = commonest(values).slice(0, VALUES_PER_COLUMN);
    const shares = leading.map(([value, n]) => `${visible(value)} ${percent(n / values.length)}`);
    const among = counted(examples.length, "example");
    return note(`By ${columnTitle(name)}, in the ${among} kept: ${shares.join(", ")}`);
  });
}

/** Return a sentence that says how much of its neuron a Concept holds. */
function sizeText(concept) {
  const documents = counted(concept.nDocuments, settings.kind === "image" ? "image" : "document");
  const ofRange = shareText(concept.rangeShare);
  if (!concept.isPeak) return `Holds ${ofRange} of its strong inputs, in ${documents}.`;
  const ofPeak = `Holds ${percent(concept.share)} of its strongest inputs, in ${documents}`;
  if (Number.isNaN(concept.rangeShare)) return `${ofPeak}.`;
  return `${ofPeak}, and ${ofRange} of all its strong ones.`;
}

/** Return a sentence that says how a Concept did on documents that did not define it. */
function precisionText({ precision }) {
  const documents = settings.kind === "image" ? "images" : "documents";
  if (Number.isNaN(precision)) return `It was not tested on unseen ${documents}.`;
  return `In unseen ${documents}, the neuron is strong on ${percent(precision)} of such inputs.`;
}

/** Return Content with a Concept's examples. */
function conceptExamples({ isPeak, examples, drawn }) {
  if (examples.length === 0) return note("No example of it was kept.");
  if (isPeak) return exampleList(examples, EXAMPLES_PER_CARD);
  // The random draw leads, since inputs of the peak would flatter the concept.
  return exampleList([...drawn, ...examples], Math.max(drawn.length, EXAMPLES_PER_CARD));
}

/** Return a card for one Concept of the neuron in a row, with its description and examples. */
function conceptCard(row, concept) {
  const description = element("bdi", { class: "description" }, visible(concept.description));
  const likeChanges = toTable({ like: partOf(row, concept.number) });
  // The page of a single neuron holds only those that are like the concepts of its peak.
  const canBeFound = concept.isPeak || settings.mode !== "neuron";
  const likeLink = canBeFound && link(likeChanges, { class: "like" }, "Find it in other neurons");
  return element("article", { class: "concept", style: `--colour:${colourOf(concept.number)}` }, [
    element("h3", {}, `Concept ${concept.number}: `, description),
    note(`${sizeText(concept)} ${precisionText(concept)} `, likeLink),
    originNotes(concept.examples),
    conceptExamples(concept),
  ]);
}

/** Return an element with a card for each of some Concepts of the neuron in a row. */
function conceptCards(row, concepts) {
  const cards = concepts.map((concept) => conceptCard(row, concept));
  return element("div", { class: "concepts" }, cards);
}

/** Return an element that opens on the cards of some Concepts, or null if there are none. */
function foldedConcepts(row, concepts) {
  if (concepts.length === 0) return null;
  const total = concepts.reduce((sum, concept) => sum + concept.rangeShare, 0);
  const count = counted(concepts.length, "smaller concept");
  const title = `${count}, with ${shareText(total)} of its strong inputs`;
  const fold = element("details", { class: "lesser" }, element("summary", {}, title));
  // The cards are made only when they are asked for, since each picture has to load its pack.
  fold.addEventListener("toggle", () => fold.append(conceptCards(row, concepts)), { once: true });
  return fold;
}

/**
 * Return a paragraph with the figures of one end's range, or null if it has none.
 * `prefix` is that of the end's columns: "" or "other_".
 */
function rangeNote(row, prefix) {
  const spread = cellOf(`${prefix}spread`, row);
  if (Number.isNaN(spread)) return null;
  const documents = settings.kind === "image" ? "images" : "documents";
  return element("p", { class: "muted explained" }, [
    `Its strong inputs are its top ${percent(settings.strongShare)} at this end, or all that fire `,
    `it if those are fewer. In unseen ${documents}, its concepts `,
    element("b", {}, `explain ${shareText(cellOf(`${prefix}explained`, row))}`),
    " of them. Their ",
    element("b", {}, `spread is ${twoDecimals(spread)}`),
    ", where 0 is all alike and 1 is all unrelated.",
  ]);
}

/**
 * Return a section with what one end of the neuron in a row does beyond its peak, or null if that
 * is not known. `concepts` are all the Concepts at that end.
 */
function rangeSection(row, end, concepts) {
  const figures = rangeNote(row, end === cellOf("end", row) ? "" : "other_");
  if (!figures) return null;
  const others = beyondPeak(concepts);
  return element("section", { class: "range" }, [
    element("h3", {}, "What else it does"),
    figures,
    others.length === 0 && note("No concept was found beyond its strongest inputs."),
    conceptCards(row, others.slice(0, N_UNFOLDED)),
    foldedConcepts(row, others.slice(N_UNFOLDED)),
  ]);
}
