// Shows the parts of the page that belong to the chosen threshold. The address keeps the choice.
(() => {
  "use strict";
  const input = document.querySelector("#choice");
  if (!input) return;
  const labels = JSON.parse(input.dataset.labels);
  const reset = document.querySelector(".control button");
  const parts = document.querySelectorAll("[data-choice]");

  function show() {
    for (const part of parts) part.toggleAttribute("hidden", part.dataset.choice !== input.value);
    document.querySelector(".control output").textContent = labels[input.value];
    input.setAttribute("aria-valuetext", labels[input.value]);
    if (!reset) return;
    reset.disabled = input.value === input.defaultValue;
    reset.textContent = reset.disabled ? "In use" : "Reset";
  }

  function choose() {
    show();
    const isInUse = input.value === input.defaultValue;
    history.replaceState(null, "", isInUse ? location.pathname : `#from=${encodeURIComponent(labels[input.value])}`);
  }

  input.addEventListener("input", show);
  input.addEventListener("change", choose);
  reset?.addEventListener("click", () => {
    input.value = input.defaultValue;
    input.focus();
    choose();
  });
  const kept = labels.indexOf(new URLSearchParams(location.hash.slice(1)).get("from"));
  if (kept >= 0) input.value = kept;
  show();
})();
