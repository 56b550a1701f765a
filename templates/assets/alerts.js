// Shows the parts of the page that belong to the chosen threshold and snooze. The address keeps the choice.
(() => {
  "use strict";
  const inputs = [...document.querySelectorAll(".control input")];
  const reset = document.querySelector(".control button");
  const parts = document.querySelectorAll("[data-choice]");
  const labelsOf = (input) => JSON.parse(input.dataset.labels);
  const labelOf = (input) => labelsOf(input)[input.value];
  const isInUse = () => inputs.every((input) => input.value === input.defaultValue);

  function show() {
    const [threshold, snooze] = inputs.map((input) => input.value);
    // A chart belongs to a snooze alone.
    const chosen = [`${threshold} ${snooze}`, snooze];
    for (const part of parts) part.toggleAttribute("hidden", !chosen.includes(part.dataset.choice));
    for (const input of inputs) {
      document.querySelector(`output[for="${input.id}"]`).textContent = labelOf(input);
      input.setAttribute("aria-valuetext", labelOf(input));
    }
    reset.disabled = isInUse();
    reset.textContent = reset.disabled ? "In use" : "Reset";
  }

  function choose() {
    show();
    const choice = new URLSearchParams(inputs.map((input) => [input.id, labelOf(input)]));
    history.replaceState(null, "", isInUse() ? location.pathname : `#${choice}`);
  }

  for (const input of inputs) {
    input.addEventListener("input", show);
    input.addEventListener("change", choose);
    const kept = labelsOf(input).indexOf(new URLSearchParams(location.hash.slice(1)).get(input.id));
    if (kept >= 0) input.value = kept;
  }
  reset.addEventListener("click", () => {
    for (const input of inputs) input.value = input.defaultValue;
    inputs[0].focus();
    choose();
  });
  show();
})();
