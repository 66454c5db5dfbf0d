// With a server: take the visitor's own text or image, ask the model, and draw its replies.

/** The ids of the sections that show the server's replies to "read", "predict" and "explain". */
const REPLY_SECTIONS = ["answer", "outcome", "reasons"];
/** This many replies are kept, so that going back a few steps does not run the model again. */
const N_KEPT_REPLIES = 20;
/** The visitor's images, in base 64. An address cannot hold one, so it holds its number here. */
const uploadedImages = [];

/** Return whether this page has a server that can run the model. */
function canRunModel() {
  return byId("prompt") !== null;
}

/** Return a View's input as the server wants it, { text } or { image }, or null if it has none. */
function inputOf(view) {
  if (view.text) return { text: view.text };
  const image = uploadedImages[view.image];
  return image ? { image } : null;
}

/** Send a question to a path of the server, and return a promise of the object that it replies. */
const ask = remembered(async (path, question) => {
  const response = await post(path, question);
  return response.json();
}, N_KEPT_REPLIES);

/**
 * Ask the server about a View's input, and yield Content for each of REPLY_SECTIONS in turn.
 * `row` is the neuron on show, or null. A question is sent only when its Content is asked for.
 */
async function* replyContents(view, row) {
  const input = inputOf(view);
  const isOneNeuron = row !== null;
  const reading = await ask("read", { ...input, neuron: isOneNeuron ? labelOf(row) : null });
  const stops = stopsOf(reading);
  const chosen = chosenStop(view, stops);
  yield await readingContent({ reading, stops, chosen, isTinted: isOneNeuron });

  // An image has one answer as a whole, whichever position is chosen.
  const question = { ...input, position: reading.tokens ? chosen.position : -1 };
  const prediction = await ask("predict", { ...question, ...switchedIn(view) });
  const target = view.target === "" ? prediction.answers[0].id : Number(view.target);
  yield predictionContent(prediction, target);

  const explanation = await ask("explain", { ...question, target });
  yield await explanationContent(view, explanation);
}

/**
 * Draw what the model makes of a View's input, and return a promise of nothing.
 * `row` is the neuron on show, or null. `put(id, content)` draws one section and returns true,
 * unless the view has changed since.
 */
async function drawLive(view, row, put) {
  const hasInput = inputOf(view) !== null;
  // Until its reply comes, a section is greyed out. It stays, since it may hold the focus.
  for (const id of REPLY_SECTIONS) {
    byId(id).toggleAttribute("data-stale", hasInput);
  }
  if (!hasInput) {
    put("switches", null);
    put("busy", null);
    return;
  }
  put("switches", await switchesContent(view, row));
  put("busy", "Running the model. The first time, it has to be loaded.");

  const waiting = [...REPLY_SECTIONS];
  try {
    for await (const content of replyContents(view, row)) {
      const isStillWanted = put(waiting.shift(), content);
      if (!isStillWanted) return;
    }
  } catch (error) {
    put(waiting.shift(), problem(error.message));
    for (const id of waiting) put(id, null);
  }
  put("busy", null);
}

/** Make an image File, which may be undefined, the View's input. Returns nothing. */
function takeImage(file) {
  if (!file) return;
  if (file.size > settings.maxImageBytes) {
    show(byId("answer"), problem(`An image may have ${settings.maxImageBytes / 1e6} MB.`));
    return;
  }
  const reader = new FileReader();
  reader.onload = () => {
    const [, base64] = reader.result.split(","); // it is "data:<type>;base64,<content>"
    uploadedImages.push(base64);
    navigate(hashOf({ image: uploadedImages.length - 1, position: "", target: "" }));
  };
  reader.readAsDataURL(file);
}

/** Have the box for a text run the model on "Run" or Ctrl+Enter. Returns nothing. */
function connectTextBox() {
  const box = byId("prompt");
  box.form.onsubmit = (event) => {
    event.preventDefault();
    navigate(hashOf({ text: box.value, position: "", target: "" }));
  };
  box.onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) box.form.requestSubmit();
  };
}

/** Have an image that is chosen or dropped run the model. Returns nothing. */
function connectImageBox() {
  const chooser = byId("prompt");
  chooser.onchange = () => takeImage(chooser.files[0]);
  const panel = byId("live");
  panel.ondragover = (event) => event.preventDefault(); // or the browser allows no drop
  panel.ondrop = (event) => {
    event.preventDefault();
    takeImage(event.dataTransfer.files[0]);
  };
}

/** Connect the box for the visitor's input, if the page has one. Returns nothing. */
function connectLive() {
  if (!canRunModel()) return;
  if (settings.kind === "text") {
    connectTextBox();
  } else {
    connectImageBox();
  }
}
