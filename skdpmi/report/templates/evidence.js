// What the packs say about one neuron: its examples, its concepts and its histogram.

/**
 * An input, with the activation that it gives one neuron.
 * @typedef {object} Example
 * @property {number} place
 * @property {number} value - the activation
 * @property {"positive" | "negative"} [end]
 * @property {number} [concept] - its concept's number, or a negative one if it is in none
 */

/**
 * @typedef {object} Concept
 * @property {number} number - within its neuron, from 0
 * @property {"positive" | "negative"} end
 * @property {boolean} isPeak - whether it counts for the verdict; those come first
 * @property {Example[]} examples - strongest first: its inputs of the peak, and those `drawn`
 * @property {Example[]} drawn - a random draw from all over it, strongest first
 * @property {number} share - of the inputs of its end's peak
 * @property {number} rangeShare - of the inputs on which its end is strong; NaN if not known
 * @property {number} precision - the chance that its end is strong on an unseen input in it, or NaN
 * @property {string} description - it may be empty if the inputs are not tokens
 * @property {number} nDocuments
 */

/**
 * A Gaussian of the mixture that was fitted to a neuron's values.
 * @typedef {object} Level
 * @property {number} weight
 * @property {number} mean
 * @property {number} deviation
 * @property {boolean} isCounted - false if it is too light for DPMI to count it
 * @property {Example[]} examples
 */

/**
 * @typedef {object} Details
 * @property {number} low - where the histogram begins
 * @property {number} span - how wide it is
 * @property {number} peak - the share of all values that lie in its highest bar
 * @property {number[]} heights - of its bars, as shares of the highest
 * @property {Level[]} levels
 * @property {?{promoted: string[], suppressed: string[]}} promotions
 */

/** Return the number of the chunk of packs that holds the neuron in a row. */
function chunkOf(row) {
  return Math.floor(row / settings.chunkSize);
}

/** Return the position of the neuron in a row within its chunk, which is called its *slot*. */
function slotOf(row) {
  return row % settings.chunkSize;
}

/** Return a promise of a list of every chunk's pack of one kind, such as "examples". */
function allPacks(kind) {
  const nChunks = Math.ceil(neurons.index.length / settings.chunkSize);
  const packs = Array.from({ length: nChunks }, (_, chunk) => loadPack(`${kind}-${chunk}`));
  return Promise.all(packs);
}

/** Return the concept's number of the i-th entry in a pack of examples. It is negative for none. */
function conceptOf(pack, i) {
  // One byte holds both the end and the concept, which is shifted so that it counts from 0.
  return (pack.code[i] % settings.negativeEnd) + settings.unsorted;
}

/** Return the Examples of the neuron in one slot of a pack, strongest first at each end. */
function examplesIn(pack, slot) {
  const examples = [];
  let height = 0;
  for (let i = pack.starts[slot]; i < pack.starts[slot + 1]; i++) {
    // An activation is stored as the number of steps by which it lies below the one before.
    height -= pack.drop[i];
    examples.push({
      place: pack.place[i],
      value: height * pack.step[slot],
      end: pack.code[i] >= settings.negativeEnd ? "negative" : "positive",
      concept: conceptOf(pack, i),
    });
  }
  return examples;
}

/** Return a whole percentage from a pack as a share from 0 to 1, or NaN if it is not known. */
function shareFrom(percentage) {
  if (percentage === settings.unknownPercent) return NaN;
  return percentage / 100;
}

/** Return the Concepts of the neuron in one slot of a pack, with only these `examples`. */
function conceptsIn(pack, slot, examples) {
  if (!settings.hasConcepts) return [];
  const concepts = [];
  const first = pack.conceptStarts[slot];
  for (let i = first; i < pack.conceptStarts[slot + 1]; i++) {
    const number = i - first;
    concepts.push({
      number,
      end: pack.isNegative[i] ? "negative" : "positive",
      isPeak: pack.isPeak[i] === 1,
      examples: examples.filter((example) => example.concept === number),
      drawn: [],
      share: shareFrom(pack.share[i]),
      rangeShare: pack.rangeShare[i],
      precision: shareFrom(pack.precision[i]),
      description: pack.descriptions[i],
      nDocuments: pack.nDocuments[i],
    });
  }
  return concepts;
}

/**
 * Return where each concept's examples begin in a pack of ranges, and where the last ends.
 * Its concepts are those of the chunk's pack of examples, as `conceptStarts` counts them.
 */
function rangeStartsOf(pack) {
  if (!pack.starts) {
    pack.starts = new Uint32Array(pack.sizes.length + 1);
    pack.sizes.forEach((size, i) => {
      pack.starts[i + 1] = pack.starts[i] + size;
    });
  }
  return pack.starts;
}

/** Return the i-th activation in a pack of ranges, of the neuron in one slot. */
function drawnValue(pack, slot, i) {
  const value = pack.low[slot] + pack.height[i] * pack.step[slot];
  // It may be wrong by half a step, so digits that are finer than that are left out.
  const unit = 10 ** Math.ceil(Math.log10(pack.step[slot] / 2));
  return unit * Math.round(value / unit);
}

/**
 * Return a Concept of the neuron in one slot, with the examples that a pack of ranges adds to it.
 * `position` is the concept's among all those of the chunk.
 */
function withRange(concept, pack, { slot, position }) {
  const starts = rangeStartsOf(pack);
  const byPlace = new Map(concept.examples.map((example) => [example.place, example]));
  const drawn = [];
  for (let i = starts[position]; i < starts[position + 1]; i++) {
    const place = pack.place[i];
    if (!byPlace.has(place)) {
      const value = drawnValue(pack, slot, i);
      byPlace.set(place, { place, value, end: concept.end, concept: concept.number });
    }
    drawn.push(byPlace.get(place));
  }
  const sign = concept.end === "negative" ? -1 : 1;
  const examples = [...byPlace.values()].sort((one, other) => sign * (other.value - one.value));
  return { ...concept, examples, drawn };
}

/**
 * Return the strongest inputs and the concepts of the neuron in a row. No examples are `drawn`, so
 * this does not wait for the end of the file.
 * @returns {Promise<{examples: Example[], concepts: Concept[]}>}
 */
async function peakEvidenceOf(row) {
  const pack = await loadPack(`examples-${chunkOf(row)}`);
  const examples = examplesIn(pack, slotOf(row));
  return { examples, concepts: conceptsIn(pack, slotOf(row), examples) };
}

/**
 * Return the strongest inputs of the neuron in a row, and its concepts with all their examples.
 * @returns {Promise<{examples: Example[], concepts: Concept[]}>}
 */
async function evidenceOf(row) {
  const evidence = await peakEvidenceOf(row);
  if (evidence.concepts.length === 0) return evidence;
  const slot = slotOf(row);
  const { conceptStarts } = await loadPack(`examples-${chunkOf(row)}`);
  const ranges = await loadPack(`ranges-${chunkOf(row)}`);
  const concepts = evidence.concepts.map((concept) => {
    return withRange(concept, ranges, { slot, position: conceptStarts[slot] + concept.number });
  });
  return { examples: evidence.examples, concepts };
}

/** Return a promise of as much of the evidence of the neuron in a row as its tags need. */
function tagEvidenceOf(row) {
  // Only a tag of pictures shows examples.
  return settings.kind === "image" ? evidenceOf(row) : peakEvidenceOf(row);
}

/** Return the Levels of the neuron in one slot of a pack of details, from the lowest. */
function levelsIn(pack, slot) {
  const examplesPerLevel = pack.levelPlace.length / pack.counts.length;
  const levels = [];
  for (let i = pack.levelStarts[slot]; i < pack.levelStarts[slot + 1]; i++) {
    const examples = [];
    for (let j = examplesPerLevel * i; j < examplesPerLevel * (i + 1); j++) {
      // These places are stored counting from 1, so that 0 can stand for none.
      const place = pack.levelPlace[j] - 1;
      if (place >= 0) examples.push({ place, value: pack.levelValue[j] });
    }
    const [weight, mean, deviation] = pack.levels.subarray(3 * i, 3 * i + 3);
    levels.push({ weight, mean, deviation, isCounted: pack.counts[i] === 1, examples });
  }
  return levels;
}

/** Return, as a list, one slot's numbers in the named array of a pack of details. */
function numbersIn(pack, slot, name) {
  const nNeurons = pack.peak.length;
  const size = pack[name].length / nNeurons;
  return Array.from(pack[name].subarray(slot * size, (slot + 1) * size));
}

/**
 * Return a promise of { promoted, suppressed }, the two lists of tokens of the neuron in one slot
 * of a pack of details. It is null if they are not known.
 */
async function promotionsIn(pack, slot) {
  if (!pack.promoted) return null;
  const vocabulary = await loadPack("vocabulary");
  const tokens = numbersIn(pack, slot, "promoted").map((code) => vocabulary.tokens[code]);
  if (tokens[0] === null) return null;
  const half = tokens.length / 2;
  return { promoted: tokens.slice(0, half), suppressed: tokens.slice(half) };
}

/** Return a promise of the Details of the neuron in a row. */
async function detailsOf(row) {
  const pack = await loadPack(`details-${chunkOf(row)}`);
  const slot = slotOf(row);
  const [low, span] = numbersIn(pack, slot, "range");
  return {
    low,
    span,
    peak: pack.peak[slot],
    // A height is stored as its square root, in one byte.
    heights: numbersIn(pack, slot, "heights").map((root) => (root / 255) ** 2),
    levels: levelsIn(pack, slot),
    promotions: await promotionsIn(pack, slot),
  };
}

/** Return a list of [value, count] for some values: the commonest first, and else the earliest. */
function commonest(values) {
  const counts = new Map();
  for (const value of values) {
    counts.set(value, (counts.get(value) ?? 0) + 1);
  }
  return [...counts].sort(([, count], [, otherCount]) => otherCount - count);
}
