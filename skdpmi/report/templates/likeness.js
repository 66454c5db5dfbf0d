// Find the concepts that are like one, as `by_likeness` in `results/_finding.py` does.
// Here `packs` is { examples, centres }: two lists, each with a pack for every chunk.

/** Return the number by which an example's place is recognised in other layers. */
function inputKeyOf(place) {
  // The layers of an image model have grids of their own, so the whole image must do.
  return settings.kind === "image" ? places.blob[place] : place;
}

/** Return the centre of one concept of the neuron in a row, as a typed array. */
function centreOf(packs, row, concept) {
  const { values, width } = packs.centres[chunkOf(row)];
  const position = packs.examples[chunkOf(row)].conceptStarts[slotOf(row)] + concept;
  return values.subarray(position * width, (position + 1) * width);
}

/** Return the sum of some vectors, each scaled to length 1, as a list. No vectors give []. */
function sumOfUnits(vectors) {
  const sum = [];
  for (const vector of vectors) {
    const length = Math.hypot(...vector) || 1;
    vector.forEach((value, i) => {
      sum[i] = (sum[i] ?? 0) + value / length;
    });
  }
  return sum;
}

/**
 * Return what stands for the examples of the concept `wanted`, a { row, concept }, in each site.
 * That is a list with a Map for each site, from each of `inputKeys` that the site knows to the
 * centres of the other concepts which that input belongs to there.
 */
function centresByInput(packs, wanted, inputKeys) {
  const bySite = settings.sites.map(() => new Map());
  neurons.site.forEach((site, row) => {
    const pack = packs.examples[chunkOf(row)];
    const slot = slotOf(row);
    for (let i = pack.starts[slot]; i < pack.starts[slot + 1]; i++) {
      const key = inputKeyOf(pack.place[i]);
      const concept = conceptOf(pack, i);
      if (concept < 0 || !inputKeys.has(key)) continue;
      if (row === wanted.row && concept === wanted.concept) continue;
      if (!bySite[site].has(key)) bySite[site].set(key, []);
      bySite[site].get(key).push(centreOf(packs, row, concept));
    }
  });
  return bySite;
}

/**
 * Return the mean cosine of a concept's centre with `nInputs` unit vectors, to three decimals.
 * `sum` is the sum of those vectors.
 */
function likenessOf(centre, sum, nInputs) {
  let product = 0;
  let squaredLength = 0;
  for (let i = 0; i < centre.length; i++) {
    product += centre[i] * (sum[i] ?? 0); // a wider centre was filled up with zeros
    squaredLength += centre[i] * centre[i];
  }
  // A layer that knows few of the inputs counts as if it knew some unlike ones too.
  const mean = product / Math.sqrt(squaredLength) / (nInputs + settings.doubt);
  return Math.round(1000 * mean) / 1000;
}

/** Return a promise of a list of Hits: the concepts like `wanted`, a { row, concept }. */
async function hitsByLikeness(wanted) {
  const [examples, centres] = await Promise.all([allPacks("examples"), allPacks("centres")]);
  const packs = { examples, centres };
  const evidence = await evidenceOf(wanted.row);
  const members = evidence.examples.filter((example) => example.concept === wanted.concept);
  const inputKeys = new Set(members.map((example) => inputKeyOf(example.place)));

  const knownBySite = centresByInput(packs, wanted, inputKeys);
  const sumsBySite = knownBySite.map((known) => {
    const inputVectors = [...known.values()].map(sumOfUnits);
    return sumOfUnits(inputVectors);
  });

  const hits = [];
  neurons.site.forEach((site, row) => {
    const nInputs = knownBySite[site].size;
    if (nInputs === 0) return;
    const { conceptStarts } = examples[chunkOf(row)];
    const nConcepts = conceptStarts[slotOf(row) + 1] - conceptStarts[slotOf(row)];
    for (let concept = 0; concept < nConcepts; concept++) {
      if (row === wanted.row && concept === wanted.concept) continue;
      const match = likenessOf(centreOf(packs, row, concept), sumsBySite[site], nInputs);
      if (match >= settings.leastLikeness) hits.push({ row, concept, match, place: -1 });
    }
  });
  return hits.sort((hit, other) => other.match - hit.match);
}
