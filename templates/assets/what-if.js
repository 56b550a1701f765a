// The what-if form: built from the model's inputs, and rerun on every change.
(() => {
  "use strict";
  const section = document.getElementById("what-if");
  if (!section) return;
  const model = window.whatIfModel;
  const assets = new URL(".", document.currentScript.src);
  const recorded = JSON.parse(section.dataset.values);
  const element = (tag, properties = {}, ...children) => {
    const node = Object.assign(document.createElement(tag), properties);
    node.append(...children);
    return node;
  };
  const percent = (risk) => (risk < 0.0005 ? "<0.1%" : risk >= 0.9995 ? ">99.9%" : `${(100 * risk).toFixed(1)}%`);
  const printed = (text) => ({ "<0.1%": 0, ">99.9%": 100 })[text] ?? parseFloat(text);
  const points = (from, to) => {
    const change = (printed(to) - printed(from)).toFixed(1);
    return `${change > 0 ? "+" : ""}${change.replace("-", "−")} points`;
  };
  // Four digits take no comma, since they may be a year.
  const number = (value) => value.toLocaleString("en", { useGrouping: Math.abs(value) >= 1e4, maximumSignificantDigits: Math.abs(value) < 1e5 ? 6 : 15 }).replace("-", "−");

  function makeControl(input, value) {
    if (!input.categories) return element("input", { type: "number", step: "any", defaultValue: value ?? "", placeholder: "Not recorded" });
    const position = input.categories.indexOf(value);
    const options = input.names.map((name, code) => new Option(name, code, code === position));
    const unseen = value !== null && position < 0 ? [new Option(value, "unseen", true)] : [];
    return element("select", {}, ...options, ...unseen, new Option("Not recorded", "", value === null));
  }

  const fields = model.inputs.map((input, index) => {
    const control = makeControl(input, recorded[index]);
    const note = element("small");
    const label = element("label", {}, input.unit ? `${input.label} (${input.unit})` : input.label, control, note);
    return { input, control, note, label };
  });
  const output = element("output", {}, "Change any input to rerun the model.");
  const warning = element("small", { role: "status" });
  const result = element("div", { className: "result" }, element("small", {}, "A trial, not the patient’s record"), output, warning);
  const grid = (chosen) => element("div", { className: "fields" }, ...chosen.map((field) => field.label));
  // A long form opens with the first inputs and those that moved this patient's score most.
  const steps = [...document.querySelectorAll("#waterfall tbody th")].map((cell) => cell.textContent);
  const opens = ({ input }, index) => fields.length <= 30 || index < 5 || steps.some((step) => step.startsWith(`${input.label}: `));
  const rest = fields.filter((field, index) => !opens(field, index));
  const folded = rest.length ? [element("details", {}, element("summary", {}, `The other ${rest.length} inputs`), grid(rest))] : [];
  // It is not marked autocomplete="off": on Back, WebKit would empty it and leave the old result.
  const form = element("form", {}, result, grid(fields.filter(opens)), ...folded, element("button", { type: "reset" }, "Reset to the record"));
  section.append(form);
  form.reset();
  for (const field of fields) field.original = field.control.value;

  const seen = model.knownRange ? "training" : "this cohort";
  function annotate({ input, control, note, label, original }) {
    const value = parseFloat(control.value);
    const range = input.low === null ? "" : `${number(input.low)} to ${number(input.high)}`;
    const outside = control.value === "" ? !input.seenMissing : control.value === "unseen" || (range && (value < input.low || value > input.high));
    if (control.validity.badInput) note.textContent = "Not a number";
    else if (outside) note.textContent = `Not seen in ${seen}${range && control.value !== "" ? `, which had ${range}` : ""}`;
    else note.textContent = range && `In ${seen}: ${range}`;
    label.classList.toggle("outside", Boolean(outside) || control.validity.badInput);
    label.classList.toggle("changed", control.value !== original);
  }

  function warn() {
    fields.forEach(annotate);
    const labels = fields.filter(({ label, control }) => label.matches(".outside") && !control.validity.badInput).map(({ input }) => input.label);
    const named = labels.length > 3 ? `${labels.length} inputs` : labels.join(", ");
    warning.textContent = labels.length ? `⚠ Outside what was seen in ${seen}, so the result may mean little: ${named}.` : "";
  }

  const loadScript = (name) =>
    new Promise((resolve, reject) => document.head.append(element("script", { src: new URL(name, assets), onload: resolve, onerror: reject })));
  // The runtime is 5 MB, so it loads only once someone turns to the form. A failure is not remembered.
  let predict;
  async function start() {
    output.replaceChildren("Loading the model…");
    await Promise.all(["onnxruntime.js", "onnxruntime-wasm.js", "run-model.js"].map(loadScript));
    return window.startModel(model);
  }

  function atReference(row) {
    const swapped = [...row];
    for (const { input, value, values, range } of model.references) {
      const belongs = range ? row[input] >= range[0] && row[input] <= range[1] : values.includes(row[input]);
      if (!belongs) swapped[input] = value ?? NaN;
    }
    return swapped;
  }

  // The browser's risk can differ from Python's in the last digits, which must not move a patient across the cut.
  function isFlagged(risk) {
    const tied = Math.abs(risk - model.cut.score) <= model.tolerance;
    return tied ? Number(section.dataset.tie) >= model.cut.tie_break : risk > model.cut.score;
  }

  function say(...message) {
    delete output.dataset.risk;
    output.replaceChildren(...message);
  }

  async function rerun() {
    if (fields.some((field) => field.control.validity.badInput)) return say("Enter a number, or leave the field empty.");
    predict ??= await start();
    // A sequence model also takes its summary of the patient's readings, which the form does not change.
    const row = [...fields.map((field) => parseFloat(field.control.value)), ...(recorded[fields.length] ?? [])];
    const risk = await predict(row);
    const edited = fields.some((field) => field.control.value !== field.original);
    const flagged = edited ? isFlagged(risk) : "flagged" in section.dataset;
    const shown = edited ? percent(risk) : section.dataset.risk;
    const against = edited ? `${points(section.dataset.risk, shown)} from the recorded ${section.dataset.risk}` : "As recorded";
    const text = [`${flagged ? "Flagged" : "Not flagged"}. ${against}.`];
    if (model.references.length) {
      const swapped = await predict(atReference(row)).catch(() => risk);
      if (percent(swapped) !== percent(risk)) text.push(element("br"), `With the reference group for ${model.attributes}: ${percent(swapped)} (${points(shown, percent(swapped))}).`);
      output.dataset.gap = swapped - risk;
    }
    output.replaceChildren(element("b", {}, shown), " ", ...text);
    output.dataset.risk = risk;
  }

  // Runs take turns, because a session accepts one at a time.
  let queue = Promise.resolve();
  function update() {
    warn();
    queue = queue.then(rerun).catch(() => {
      if (predict) say("The model gives no score for these inputs.");
      else say("The model could not be loaded. ", element("button", { type: "button", onclick: update }, "Try again"));
    });
  }
  warn();
  form.addEventListener("focusin", update, { once: true });
  form.addEventListener("input", update);
  form.addEventListener("reset", () => setTimeout(update));
  form.addEventListener("submit", (event) => event.preventDefault());
})();
