// The address holds the whole view, as #<neuron>?<filters>. Everything is drawn from it.
const FILTERS = ["q", "site", "verdict", "flag"];
const PARAMETERS = [...FILTERS, "at", "sort", "order", "page", "text", "off"];
// A notebook's frame has no address of its own.
const hasAddress = location.protocol !== "about:";
let ownHash = "";

function currentView() {
  const hash = (hasAddress ? location.hash : ownHash).slice(1), cut = (hash + "?").indexOf("?");
  const parameters = new URLSearchParams(hash.slice(cut + 1));
  const view = Object.fromEntries(PARAMETERS.map((name) => [name, parameters.get(name) ?? ""]));
  const neuron = new URLSearchParams(`neuron=${hash.slice(0, cut)}`).get("neuron");
  return { ...view, neuron: neuron || (hash ? "" : settings.first ?? "") };
}

function hashOf(changes) {
  const view = { ...currentView(), ...changes };
  const given = PARAMETERS.filter((name) => view[name] !== "").map((name) => [name, view[name]]);
  const query = new URLSearchParams(given).toString();
  const neuron = encodeURIComponent(view.neuron).replaceAll("%3A", ":");
  return `#${neuron}${query || !neuron ? "?" : ""}${query}`;
}

function navigate(hash, { replace = false } = {}) {
  if (!hasAddress) ownHash = hash;
  else if (replace) history.replaceState(history.state, "", hash);
  else {
    history.replaceState({ scroll: scrollY }, "");
    history.pushState(null, "", hash);
  }
  return draw();
}

const neuronHash = (row) => hashOf({ neuron: labelOf(row), off: "" });
const neuronLink = (row) =>
  element("a", { href: neuronHash(row), title: labelOf(row) }, shortLabelOf(row));
const placeHash = (place) => {
  const cleared = Object.fromEntries([...FILTERS, "neuron", "sort", "order", "page"].map((name) => [name, ""]));
  return hashOf({ ...cleared, at: places.observation[place] });
};
