// Draws each figure's chart with Vega, and keeps it as wide as its place on the page.
(() => {
  "use strict";
  const tooltip = Object.assign(document.createElement("div"), { className: "tooltip", hidden: true });
  document.querySelector("main").append(tooltip);
  addEventListener("keydown", (event) => event.key === "Escape" && (tooltip.hidden = true));
  addEventListener("scroll", () => (tooltip.hidden = true), { passive: true });

  function showTooltip(handler, event, item, text) {
    tooltip.hidden = !text;
    if (!text) return;
    tooltip.textContent = text;
    tooltip.style.left = `${Math.max(4, Math.min(event.clientX + 12, innerWidth - tooltip.offsetWidth - 20))}px`;
    tooltip.style.top = `${event.clientY - tooltip.offsetHeight - 10}px`;
  }

  function newView(container, kind, rows, signals) {
    const spec = structuredClone(window.chartKinds[kind]);
    spec.data.find((data) => data.name === "rows").values = rows;
    for (const signal of spec.signals) if (signal.name in signals) signal.value = signals[signal.name];
    // The interpreter stands in for `eval`, which the page's security policy forbids.
    const options = { expr: vega.expressionInterpreter, renderer: "svg", container, tooltip: showTooltip, hover: true };
    return new vega.View(vega.parse(spec, null, { ast: true }), options);
  }

  function drawChart(figure, kind, rows, signals) {
    const place = figure.querySelector(".chart");
    const label = place.getAttribute("aria-label");
    let view, width;
    async function draw() {
      // A chart that is folded away has no width yet. It is drawn all the same, so that it is ready to print.
      const wanted = place.clientWidth || width || document.querySelector("main").clientWidth;
      if (wanted === width) return;
      width = wanted;
      view ??= newView(place, kind, rows, signals);
      await view.signal("available", width).runAsync();
      place.setAttribute("role", "img");
      place.setAttribute("aria-label", label);
      place.querySelector("svg")?.setAttribute("aria-hidden", "true");
      place.dataset.drawn = "";
    }
    requestAnimationFrame(draw);
    new ResizeObserver(() => requestAnimationFrame(draw)).observe(place);

    function moveTo(position) {
      signals.position = position;
      view?.signal("position", position).runAsync();
    }
    figure.closest(".switched")?.addEventListener("input", (event) => moveTo(Number(event.target.value)));

    const slider = figure.querySelector(".slider");
    if (!slider) return;
    const input = slider.querySelector("input");
    const [values, readouts] = [slider.dataset.values, slider.dataset.readouts].map((text) => JSON.parse(text));
    input.setAttribute("aria-valuetext", values[input.value]);
    input.addEventListener("input", () => {
      slider.querySelector("b").textContent = values[input.value];
      slider.querySelector("p").textContent = readouts[input.value];
      input.setAttribute("aria-valuetext", values[input.value]);
      moveTo(input.valueAsNumber);
    });
  }

  for (const script of document.querySelectorAll("figure > script")) {
    const { kind, columns, signals } = JSON.parse(script.textContent);
    const names = Object.keys(columns);
    const rows = columns[names[0]].map((_, row) => Object.fromEntries(names.map((name) => [name, columns[name][row]])));
    drawChart(script.parentElement, kind, rows, signals);
  }
})();
