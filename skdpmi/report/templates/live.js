// With a server: run the model on the visitor's own text or image, and switch concepts off.
const MAX_IMAGE_BYTES = 1e7;
let ownImage = "", latestQuestion = 0;

async function ask(path, question) {
  const options = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(question) };
  return (await request(path, options)).json();
}

function tint(firing) {
  const opacity = Math.round(170 * Math.min(firing?.strength ?? 0, 1)).toString(16).padStart(2, "0");
  return `background:${colourOf(firing?.concept ?? -1)}${opacity}`;
}

// The input, with a control at each position. `tints` holds a firing for each, or nothing.
function positions({ tokens, image, boxes }, tints, choose) {
  const control = (position, style, content) => {
    const onkeydown = (event) => ["Enter", " "].includes(event.key) && (event.preventDefault(), event.target.click());
    const attributes = { role: "button", tabindex: 0, class: "position", style, onkeydown };
    const node = element("span", attributes, content);
    node.onclick = () => {
      for (const other of node.parentNode.children) other.setAttribute("aria-pressed", other === node);
      choose(position);
    };
    return node;
  };
  if (tokens) {
    const controls = tokens.map((token, at) => token && control(at, tint(tints[at]), visible(token)));
    return element("p", { class: "snippet prompt", dir: directionOf(tokens.join("")) }, controls);
  }
  const cells = boxes.map((box, at) => control(at, `${boxStyle(box)};${tint(tints[at])}`));
  const picture = element("img", { src: `data:image/jpeg;base64,${image}`, alt: "Your image, as the model sees it" });
  return element("span", { class: "picture own" }, element("span", { class: "frame" }, picture, cells));
}

// A character of several tokens has one control, which shows each neuron's strongest among them.
function byCharacter(reading) {
  const { tokens = [], firings } = reading;
  for (let at = tokens.length - 1; at > 0; at--) {
    if (tokens[at]) continue;
    const both = [...firings[at - 1], ...firings[at]].sort((a, b) => b.strength - a.strength);
    firings[at - 1] = both.filter(({ row }, i) => both.findIndex((other) => other.row === row) === i);
  }
  return reading;
}

async function firingItem({ row, value, concept }) {
  const own = (await evidenceOf(row)).concepts.find(({ number }) => number === concept);
  return element("li", {}, element("span", { class: "value" }, brief(value)), " ", neuronLink(row), " ",
    own ? [`concept ${concept} `, conceptTag(own)] : element("span", { class: "muted" }, "in none of its concepts"));
}

function predictionsTable(answers) {
  const chance = (value) => `${brief(100 * value)}%`;
  const header = [settings.kind === "text" ? "Next token" : "Class", "Before", "After"];
  return element("table", { id: "predictions" },
    element("thead", {}, element("tr", {}, header.map((title, i) => element("th", { class: i ? "" : "text" }, title)))),
    element("tbody", {}, answers.map(({ answer, before, after }) => element("tr", {},
      element("td", { class: "text" }, chips([answer.replace(/^ /, "␣")])),
      element("td", {}, chance(before)), element("td", {}, chance(after))))));
}

function drawSwitches(view, concepts) {
  const off = view.off.split(",").filter(Boolean);
  const parts = [...concepts.map((own) => [`${own.number}`, `concept ${own.number} `, conceptTag(own)]), ["rest", "the rest"]];
  const toggle = () => {
    const chosen = Array.from(byId("switches").querySelectorAll(":checked"), (box) => box.value);
    navigate(hashOf({ off: chosen.join(",") }), { replace: true });
  };
  show(byId("switches"), "Switch off: ", parts.map(([value, ...title]) => {
    const box = element("input", { type: "checkbox", value, onchange: toggle });
    box.checked = off.includes(value);
    return element("label", {}, box, " ", title);
  }));
}

// `row` is the neuron on show, or -1.
async function drawLive(view, row) {
  if (!byId("prompt")) return;
  const number = ++latestQuestion, result = byId("answer"), hasInput = view.text || ownImage;
  if (settings.kind === "text") byId("prompt").value = view.text;
  byId("switches").hidden = row < 0 || !hasInput;
  if (!hasInput) return show(result);
  const question = settings.kind === "text" ? { text: view.text } : { image: ownImage };
  byId("busy").textContent = "Running the model. The first time, it has to be loaded.";
  const nodes = [];
  try {
    const reading = byCharacter(await ask("read", { ...question, neuron: row < 0 ? null : labelOf(row) }));
    const list = element("ul", { class: "plain", id: "firings" });
    const choose = async (position) => {
      const items = await Promise.all(reading.firings[position].map(firingItem));
      show(list, items.length ? items : element("li", {}, "No neuron fires strongly here."));
    };
    const tints = row < 0 ? [] : reading.firings.map(([own]) => own);
    nodes.push(reading.warning && element("p", { class: "caveat" }, reading.warning));
    nodes.push(positions(reading, tints, choose), note(`Choose a ${reading.tokens ? "token" : "position"} to see what fires there.`), list);
    const removed = row < 0 ? [] : view.off.split(",").filter(Boolean).map((part) => `${labelOf(row)}/${part}`);
    if (removed.length) nodes.push(predictionsTable(await ask("predict", { ...question, removed })));
  } catch (error) {
    nodes.push(element("p", { class: "caveat", role: "alert" }, error.message));
  }
  if (number !== latestQuestion) return;
  byId("busy").textContent = "";
  show(result, nodes);
}

function readImage(file) {
  if (!file) return;
  if (file.size > MAX_IMAGE_BYTES) {
    return show(byId("answer"), element("p", { class: "caveat", role: "alert" }, `An image may have ${MAX_IMAGE_BYTES / 1e6} MB.`));
  }
  const reader = new FileReader();
  reader.onload = () => {
    ownImage = reader.result.split(",")[1];
    draw({ isNewImage: true });
  };
  reader.readAsDataURL(file);
}

function connectLive() {
  const prompt = byId("prompt"), panel = byId("live");
  if (!prompt) return;
  if (settings.kind === "text") {
    prompt.form.onsubmit = (event) => {
      event.preventDefault();
      navigate(hashOf({ text: prompt.value }));
    };
    return;
  }
  prompt.onchange = () => readImage(prompt.files[0]);
  panel.ondragover = (event) => event.preventDefault();
  panel.ondrop = (event) => {
    event.preventDefault();
    readImage(event.dataTransfer.files[0]);
  };
}
