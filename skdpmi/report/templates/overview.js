// The clearest polysemantic neurons, at the head of the overview.
async function drawClearest() {
  if (!byId("clearest")) return;
  const cards = await Promise.all(settings.clearest.map(async (row) => {
    const { concepts } = await evidenceOf(row);
    const own = concepts.filter(({ end }) => end === valueOf("end", row));
    return element("li", {}, neuronLink(row), own.map((concept) => conceptTag(concept)));
  }));
  show(byId("clearest"), cards.length ? cards : element("li", {}, "No neuron has several concepts."));
}
