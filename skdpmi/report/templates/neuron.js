function exampleItem({ value, place, text, image, box }) {
  const strength = element("span", { class: "value" }, String(value));
  if (image !== undefined) {
    const [left, top, width, height] = box.map((share) => `${100 * share}%`);
    const mark = box[2] > 0 && element("span", { class: "place", style: `left:${left};top:${top};width:${width};height:${height}` });
    const picture = element("img", { src: "data:image/jpeg;base64," + data.images[image], alt: place });
    return element("li", { title: place }, element("div", { class: "picture" }, picture, mark), strength);
  }
  if (!text) return element("li", {}, strength, place);
  const [before, token, after] = text.map(visible);
  // A short snippet scans well; the tooltip has all that was kept.
  const shown = token
    ? [before.replace(/^.+(.{46})$/su, (_, end) => "…" + end.replace(/^\S{1,12}(?= )/u, "")),
       element("mark", {}, token),
       after.replace(/^(.{18}).+$/su, (_, start) => start.replace(/ \S*$/u, ""))]
    : after;
  return element("li", { title: `${place}: ${text.join("")}` }, strength, element("span", { class: "snippet" }, shown));
}

function exampleList(examples) {
  if (!examples.length) return element("p", { class: "muted" }, "None of the inputs that were kept falls here.");
  return element("ul", { class: data.images.length ? "examples pictures" : "examples" }, examples.map(exampleItem));
}

const counted = (n, noun) => `${n} ${noun}${n === 1 ? "" : "s"}`;

function contextSection(row, examples) {
  const scored = "context" in columns;
  const groups = (examples?.groups ?? []).map(({ size, tokens, examples }, number) => [
    element("h3", {}, `Group ${number + 1} `, element("span", { class: "muted" }, `${counted(size, "input")} `), tokenChips(tokens)),
    exampleList(examples),
  ]);
  const diffuse = scored && columns.n_contexts[row] === 1 && columns.context[row] > 0.6;
  const command = `skdpmi show DIR ${labelOf(row)}`;
  return element("section", { id: "contexts" },
    scored && element("h2", {}, `Context ${columns.context[row].toFixed(2)}: ${counted(columns.n_contexts[row], "group")} among its strongest inputs`),
    diffuse && element("p", { class: "muted" }, "Its inputs have little in common, but form no separate groups either."),
    groups,
    examples?.ungrouped > 0 && element("p", { class: "muted" }, `In no group: ${counted(examples.ungrouped, "input")}.`),
    examples
      ? [element("h3", {}, "Strongest of all"), exampleList(examples.strongest)]
      : [
          "tokens" in columns && element("p", {}, "Strongest tokens: ", tokenChips(columns.tokens[row])),
          element("p", { class: "muted" }, "This file has no examples for this neuron. To see them, with DIR as the profile's folder, run ", element("code", {}, command)),
        ]);
}

function mixtureSection(row, examples) {
  const fit = fitOf(row);
  const halves = "dpmi_half_a" in columns && `On two halves of the documents, DPMI is ${columns.dpmi_half_a[row].toFixed(2)} and ${columns.dpmi_half_b[row].toFixed(2)}. `;
  const section = element("section", { id: "mixture" },
    element("h2", {}, `DPMI ${columns.dpmi[row].toFixed(2)}: ${counted(columns.n_components[row], "activation level")}`),
    element("p", { class: "muted" }, halves, `Separation ${columns.separation[row].toFixed(2)}. Against a single Gaussian, q = ${columns.q_value[row]} (skew alone can make q small).`));
  if (!fit) return section;
  const logarithmic = element("input", { type: "checkbox", id: "logarithmic" });
  // One bar that holds most inputs would hide all the others.
  logarithmic.checked = fit.peak > 0.5;
  const plot = element("div", {}, histogram(fit, logarithmic.checked));
  logarithmic.onchange = () => plot.replaceChildren(histogram(fit, logarithmic.checked));
  const components = fit.components.map(({ weight, mean, deviation, active }, number) => [
    element("h3", {}, element("span", { class: "swatch", style: `background:${colourOf(number)}` }),
      `${brief(fit.low + mean * fit.span)} ± ${brief(deviation * fit.span)} `,
      element("span", { class: "muted" }, `${brief(100 * weight)}% of inputs${active ? "" : ", too few to count"}`)),
    examples && exampleList(examples.components[number]),
  ]);
  return fill(section, {}, [plot, element("label", { class: "muted" }, logarithmic, " Logarithmic counts"), components.reverse()]);
}

function showNeuron(row, navigation) {
  const flags = columns.flags[row].split(",").filter(Boolean);
  byId("neuron").replaceChildren(element("div", {},
    navigation,
    element("h2", { id: "label" }, labelOf(row).split(/(?<=\.)/).map((part) => [part, element("wbr", {})]), element("span", { class: "muted" }, ` layer\u00a0${columns.layer[row]}`)),
    flags.map((flag) => element("p", { class: "caveat" }, data.flags[flag])),
    element("div", { class: "halves" }, contextSection(row, data.examples[row]), mixtureSection(row, data.examples[row]))));
  byId("neuron").hidden = false;
}
