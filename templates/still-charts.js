// Draws charts as SVG during a build, with the Vega and the specifications that the browser uses.
"use strict";
// An image is laid out before its reader's fonts are known, so it names fonts that all have these widths.
const FONT = "Helvetica, Arial, 'Liberation Sans', sans-serif";
const HUNDREDTHS_OF_AN_EM = {
  22: "'ijl’‘", 28: " !,./:;I[\\]ft|", 33: "()-`r{}", 39: '"*', 50: "^Jcksvxyz", 56: "#$0123456789?L_abdeghnopqu–£€",
  58: "+<=>~×−", 61: "FTZ", 67: "&ABEKPSVXY", 72: "CDHNRUw", 78: "GOQ", 83: "Mm", 89: "%", 100: "W@…—",
};
const WIDTHS = new Map(Object.entries(HUNDREDTHS_OF_AN_EM).flatMap(([width, letters]) => [...letters].map((letter) => [letter, width / 100])));
const BOLD = 1.1;

function letterWidth(letter) {
  // An accent adds no width. Scripts from Hangul onwards are square.
  return WIDTHS.get(letter) ?? WIDTHS.get(letter.normalize("NFD")[0]) ?? (letter >= "\u1100" ? 1 : 0.7);
}

vega.textMetrics.width = (item, text) => {
  let ems = 0;
  for (const letter of String(text ?? "").trim()) ems += letterWidth(letter);
  return Math.min(ems * vega.fontSize(item) * (item.fontWeight >= 600 ? BOLD : 1), item.limit || Infinity);
};

function drawer(specs) {
  const views = {};
  async function draw({ kind, columns, signals }) {
    const view = (views[kind] ??= new vega.View(vega.parse(specs[kind]), { renderer: "none" }));
    let failure;
    view.error = (error) => (failure = error);
    // Every signal is set, so that nothing is left of the chart before.
    for (const signal of specs[kind].signals) if ("value" in signal) view.signal(signal.name, signals[signal.name] ?? signal.value);
    const names = Object.keys(columns);
    view.data("rows", columns[names[0]].map((_, row) => Object.fromEntries(names.map((name) => [name, columns[name][row]]))));
    const svg = await view.toSVG();
    if (failure) throw failure;
    return svg.replace(/(<text [^>]*?) font-family="[^"]*"/g, "$1").replace("<svg ", `<svg font-family="${FONT}" `);
  }
  return async (json) => {
    const drawn = [];
    for (const chart of JSON.parse(json)) drawn.push(await draw(chart));
    return JSON.stringify(drawn);
  };
}
