// A neuron's page. Here `evidence` is the neuron's { examples, concepts }, from `evidenceOf`.

/** A list that is folded away under the cards shows this many. */
const EXAMPLES_WHEN_FOLDED = 8;
/** An end without any concepts has only one list, which shows this many. */
const EXAMPLES_WITHOUT_CONCEPTS = 12;
/** No confidence is shown above this, since rounding it to 100% would promise too much. */
const MAX_SHOWN_CONFIDENCE = 0.99;

const VERDICT_TEXTS = {
  one: "One concept covers most of its strongest inputs.",
  several: "Its strongest inputs fall into unrelated concepts.",
  diffuse: "It fires, but no concept covers enough of its strongest inputs.",
  rare: "It fires on too few inputs or documents to say what it responds to, so it has no score.",
};

/** Return a coloured badge with a verdict's name. */
function verdictBadge(verdict) {
  return element("span", { class: `verdict ${verdict}` }, verdict);
}

/** Return whether a neuron has examples at its negative end. One that feeds a ReLU has none. */
function hasTwoEnds(evidence) {
  return evidence.examples.some((example) => example.end === "negative");
}

/** Return the sentences, after a space, that explain a verdict's confidence. NaN gives "". */
function confidenceText(confidence) {
  if (Number.isNaN(confidence)) return "";
  const chance = percent(Math.min(confidence, MAX_SHOWN_CONFIDENCE));
  let text = ` The chance that a reader of its examples agrees is ${chance}.`;
  if (confidence < settings.confident) text += " Read the examples before you rely on it.";
  return text;
}

/** Return a paragraph with the verdict of the neuron in a row, and how sure that is. */
function verdictParagraph(row, evidence) {
  const verdict = cellOf("verdict", row);
  return element("p", { id: "judgement" }, [
    hasTwoEnds(evidence) && `At its ${cellOf("end", row)} end, which reaches further: `,
    verdictBadge(verdict),
    ` ${VERDICT_TEXTS[verdict]}`,
    confidenceText(cellOf("confidence", row)),
  ]);
}

/** Return a paragraph with the polysemanticity of the neuron in a row, or null if it has none. */
function scoreNote(row) {
  const score = cellOf("polysemanticity", row);
  if (Number.isNaN(score)) return null;
  const margin = settings.deviations * cellOf("polysemanticity_error", row);
  const figure = `Polysemanticity ${twoDecimals(score)} ± ${twoDecimals(margin)}`;
  const content = [
    element("b", { id: "score" }, figure),
    " is the chance that two of its strongest inputs are not in one concept.",
  ];
  const quantile = cellOf("random_quantile", row);
  if (!Number.isNaN(quantile)) {
    content.push(` It is above that of ${percent(quantile)} of random directions in this layer.`);
  }
  return note(content, " Every ± is a 95% interval.");
}

/** Return a list of paragraphs, one for each value that the user gave the neuron in a row. */
function addedParagraphs(row) {
  const paragraphs = [];
  for (const name of settings.addedColumns) {
    const text = cellText(cellOf(name, row));
    if (text) paragraphs.push(element("p", { class: "added" }, `${visible(name)}: ${text}`));
  }
  return paragraphs;
}

/** Return an element that opens on a list of Examples under a title, or null if there are none. */
function foldedExamples(title, examples) {
  if (examples.length === 0) return null;
  const list = exampleList(examples, EXAMPLES_WHEN_FOLDED);
  return element("details", {}, element("summary", {}, title), list);
}

/** Return Content with the peak of one end of the neuron in a row, from that end's evidence. */
function peakContent(row, end, { examples, concepts }) {
  const title = end === "positive" ? "Strongest inputs" : "Most negative inputs";
  const ofPeak = concepts.filter((concept) => concept.isPeak);
  if (ofPeak.length === 0) {
    const count = concepts.length === 0 ? EXAMPLES_WITHOUT_CONCEPTS : EXAMPLES_PER_CARD;
    return [element("h3", {}, title), exampleList(examples, count)];
  }
  const strays = examples.filter((example) => example.concept === settings.stray);
  return [
    conceptCards(row, ofPeak),
    foldedExamples(`${title} that fit no concept`, strays),
    foldedExamples(title, examples),
  ];
}

/** Return Content with the concepts and examples at a neuron's "positive" or "negative" end. */
function endContent(row, end, evidence) {
  const examples = evidence.examples.filter((example) => example.end === end);
  if (examples.length === 0) return note("No input raises it above its resting value.");
  const concepts = evidence.concepts.filter((concept) => concept.end === end);
  return [
    element("div", { class: "peak" }, peakContent(row, end, { examples, concepts })),
    settings.hasConcepts && rangeSection(row, end, concepts),
  ];
}

/** Return a section for the end of a neuron that reaches less far, or null if it has only one. */
function otherEndSection(row, evidence) {
  if (!hasTwoEnds(evidence)) return null;
  const end = cellOf("end", row) === "positive" ? "negative" : "positive";
  const verdict = cellOf("other_verdict", row);
  const isRated = verdict !== "rare" && hasColumn("other_confidence");
  const explanation =
    "Later layers read this neuron's negative values as they read its positive ones, " +
    "so each end has concepts of its own.";
  return element("section", { id: "other-end" }, [
    element("h3", {}, `Its ${end} end `, verdictBadge(verdict)),
    note(explanation, isRated && confidenceText(cellOf("other_confidence", row))),
    endContent(row, end, evidence),
  ]);
}

/** Return a section with the tokens that a neuron's Details promote, or null if it is no text. */
function promotionsSection({ promotions }) {
  if (settings.kind !== "text") return null;
  const heading = element("h3", {}, "Next tokens");
  if (!promotions) {
    return element("section", { id: "promotions" }, heading, note(settings.noPromotions));
  }
  const explanation =
    "What it writes when it is positive, read straight through the unembedding. " +
    "Later layers may change that.";
  return element("section", { id: "promotions" }, [
    heading,
    note(explanation),
    element("p", {}, "Promotes ", chips(promotions.promoted)),
    element("p", {}, "Suppresses ", chips(promotions.suppressed)),
  ]);
}

/** Return the heading with the label and the layer of the neuron in a row. */
function neuronHeading(row) {
  // On a narrow screen the label may break after each of its dots.
  const pieces = labelOf(row).split(/(?<=\.)/);
  const label = pieces.map((piece) => [piece, element("wbr", {})]);
  return element("h2", { id: "label" }, label, muted(` layer\u00a0${siteOf(row).layer}`));
}

/** Return a list of paragraphs, one to explain each flag of the neuron in a row. */
function flagParagraphs(row) {
  const flags = cellOf("flags", row).split(",");
  const meanings = Object.entries(settings.flags).filter(([flag]) => flags.includes(flag));
  return meanings.map(([, meaning]) => element("p", { class: "caveat" }, meaning));
}

/**
 * Return a promise of the page of the neuron in a row, as { top, bottom }: the Content above and
 * below the box for the visitor's input. The latest is kept, so that what was unfolded stays so.
 */
const neuronPage = remembered(async (row) => {
  const [evidence, details] = await Promise.all([evidenceOf(row), detailsOf(row)]);
  const mainEnd = settings.hasConcepts ? cellOf("end", row) : "positive";
  return {
    top: [
      neuronHeading(row),
      settings.hasConcepts && [verdictParagraph(row, evidence), scoreNote(row)],
      addedParagraphs(row),
      element("section", { id: "main-end" }, endContent(row, mainEnd, evidence)),
      otherEndSection(row, evidence),
    ],
    bottom: [promotionsSection(details), levelsSection(row, details), flagParagraphs(row)],
  };
});

/** Return a paragraph that says that a name means no neuron, or each of several `rows`. */
function noSingleNeuron(name, rows) {
  if (rows.length > 0) {
    const links = rows.map((row) => [neuronLink(row), " "]);
    return element("p", {}, `Several neurons are called ${name}: `, links);
  }
  let text = `No neuron here is called ${visible(name)}.`;
  if (settings.nLeftOut > 0) {
    text += " It may be among those that this file leaves out; skdpmi serve shows them all.";
  }
  return element("p", { class: "caveat" }, text);
}

/**
 * Load the page of a View's neuron, whose name means these `rows`.
 * Returns a promise of a function without arguments, which draws that page at once.
 */
async function prepareNeuron(view, rows) {
  const row = rows.length === 1 ? rows[0] : null;
  const [listing, page] = await Promise.all([listingOf(view), row !== null && neuronPage(row)]);

  // "Previous" and "Next" go through the neurons that the table lists.
  const position = listing.rows.indexOf(row);
  const [previous, next] = [position - 1, position + 1].map((neighbour) => {
    if (position < 0 || !(neighbour in listing.rows)) return null;
    return { neuron: labelOf(listing.rows[neighbour]) };
  });

  return () => {
    connectStep(byId("previous-neuron"), previous);
    connectStep(byId("next-neuron"), next);
    byId("back").changes = { neuron: "", page: "", row: page ? labelOf(row) : "" };
    show(byId("neuron-top"), page ? page.top : noSingleNeuron(view.neuron, rows));
    show(byId("neuron-bottom"), page && page.bottom);
  };
}
