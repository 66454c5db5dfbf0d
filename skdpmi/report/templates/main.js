// Draw whatever the address asks for, and connect the controls to the address.
let latestDrawing = 0, drawn = {};

function reportError(error) {
  byId("error").textContent = error.message;
  byId("error").hidden = false;
}

function drawSteps(row, { rows }) {
  const at = rows.indexOf(row);
  const step = (offset) => at >= 0 && at + offset in rows && neuronHash(rows[at + offset]);
  setStep(byId("previous-neuron"), step(-1));
  setStep(byId("next-neuron"), step(1));
  byId("back").href = hashOf({ neuron: "", off: "" });
}

async function drawView({ isNewImage = false }) {
  const number = ++latestDrawing, view = currentView(), rows = rowsNamed(view.neuron);
  const row = rows.length === 1 ? rows[0] : -1, isNewNeuron = view.neuron !== drawn.neuron;
  const [listing, page] = await Promise.all([listingOf(view), row >= 0 && isNewNeuron && neuronPage(row)]);
  if (number !== latestDrawing) return;

  for (const name of FILTERS) if (byId(name) && byId(name).value !== view[name]) byId(name).value = view[name];
  byId("error").hidden = true;
  byId("overview").hidden = view.neuron !== "";
  byId("neuron").hidden = view.neuron === "";
  byId("answers").hidden = view.at !== "";
  if (isNewNeuron) byId(view.neuron ? "neuron-top" : "answers").after(byId("live"));
  if (view.neuron === "") drawTable(view, listing);
  else drawSteps(row, listing);
  if (view.neuron && isNewNeuron) {
    show(byId("neuron-top"), page ? page.top : noSuchNeuron(view.neuron, rows));
    show(byId("neuron-bottom"), page && page.bottom);
    if (page && byId("switches")) drawSwitches(view, page.evidence.concepts);
  }
  if (view.neuron === "" && (isNewNeuron || view.text !== drawn.text)) drawClearest().catch(reportError);
  if (isNewNeuron || isNewImage || view.text !== drawn.text || view.off !== drawn.off) drawLive(view, row);
  if (isNewNeuron || view.at !== drawn.at) scrollTo(0, (hasAddress && history.state?.scroll) || 0);
  drawn = view;
}
const draw = (options = {}) => drawView(options).catch(reportError);

function connect() {
  addEventListener("hashchange", () => draw());
  // A browser restores the controls of a page that it comes back to, but not what they did.
  addEventListener("pageshow", (event) => event.persisted && draw());
  addEventListener("click", (event) => {
    const link = event.target.closest?.("a[href^='#']");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    byId("enlarged").close();
    navigate(link.getAttribute("href"));
  });
  byId("filters").onsubmit = (event) => event.preventDefault();
  byId("filters").oninput = ({ target }) => {
    const ofSearch = target.id === "q" ? { at: "", sort: "", order: "" } : {};
    navigate(hashOf({ [target.id]: target.value, page: "", ...ofSearch }), { replace: true });
  };
  connectLive();
}

async function start() {
  [neurons, places] = await Promise.all([loadPack("neurons"), loadPack("places")]);
  connect();
  await draw();
  // Unpacked now, a file's examples are ready for the first search.
  if (settings.mode === "file") await allExamplesPacks();
  document.body.dataset.ready = "";
}
start().catch(reportError);
