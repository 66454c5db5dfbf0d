// Find the neurons that fire on some words, or at one place, among their stored examples.
const PART = 1, WHOLE = 2;
const LETTER = /[\p{L}\p{N}\p{M}]/u;

// Words, and phrases in quotes.
const termsOf = (query) =>
  Array.from(query.matchAll(/["“]([^"”]*\S[^"”]*)["”]|\S+/g), (found) => (found[1] ?? found[0]).trim());

function* occurrences(pattern, text) {
  for (const found of text.matchAll(pattern)) {
    const start = found.index, end = start + found[0].length;
    const joins = (inside, outside) => LETTER.test(inside) && LETTER.test(outside ?? "");
    const isPart = joins(text[start], text[start - 1]) || joins(text[end - 1], text[end]);
    yield { start, end, quality: isPart ? PART : WHOLE };
  }
}

// For each place, how well the term matches there. A token matches if it lies within the term.
function matchPlaces(term) {
  const escaped = term.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&").replace(/\s+/g, "\\s+");
  const pattern = new RegExp(escaped, "giu"), qualities = new Uint8Array(places.blob.length);
  const inTexts = (places.texts ?? []).map((text) => [...occurrences(pattern, text)]);
  const inLabels = Object.entries(places.labels).map(([name, values]) => [
    places[`label:${name}`],
    values.map((value) => Math.max(0, ...Array.from(occurrences(pattern, value), (found) => found.quality))),
  ]);
  for (let place = 0; place < qualities.length; place++) {
    let best = 0;
    for (const { start, end, quality } of inTexts[places.blob[place]] ?? []) {
      const [from, to] = spanOf(place);
      if (settings.pooled || (from < end && to > start)) best = Math.max(best, quality);
    }
    for (const [codes, byValue] of inLabels) best = Math.max(best, byValue[codes[place]]);
    qualities[place] = best;
  }
  return qualities;
}

// Those that match more terms lead; then whole words; then the strongest.
async function neuronsFiringOn(terms) {
  const hits = new Map();
  (await allExamplesPacks()).forEach(({ starts, place, value }, chunk) => {
    for (let neuron = 0; neuron + 1 < starts.length; neuron++) {
      let hit = null;
      for (const qualities of terms) {
        let best = -1, quality = 0;
        for (let i = starts[neuron]; i < starts[neuron + 1]; i++) {
          const own = qualities[place[i]];
          if (own === 0 || own < quality) continue;
          if (own > quality || Math.abs(value[i]) > Math.abs(value[best])) [best, quality] = [i, own];
        }
        if (best < 0) continue;
        hit ??= { nTerms: 0, quality: 0, strength: 0, place: place[best], value: value[best] };
        hit.nTerms += 1;
        hit.quality += quality;
        hit.strength += Math.abs(value[best]);
      }
      if (hit) hits.set(chunk * settings.chunk + neuron, hit);
    }
  });
  return new Map([...hits].sort(([, a], [, b]) =>
    b.nTerms - a.nTerms || b.quality - a.quality || b.strength - a.strength));
}

// The rows that a view asks for, best first, each with its hit; null if it asks for all.
async function search({ q, at }) {
  const query = q.trim();
  if (at !== "") return neuronsFiringOn([Uint8Array.from(places.observation, (own) => own === Number(at))]);
  if (!query) return null;
  const named = rowsNamed(query);
  if (named.length) return new Map(named.map((row) => [row, null]));
  return neuronsFiringOn(termsOf(query).slice(0, 10).map(matchPlaces));
}
