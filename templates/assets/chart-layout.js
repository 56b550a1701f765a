// Functions that the charts' specifications call to lay themselves out, in the browser and during a build.
(() => {
  "use strict";
  const widest = (texts, style) => Math.max(0, ...texts.map((text) => vega.textMetrics.width(style, text)));

  // Starts a line for each of the texts, and another wherever the next word would not fit.
  function wrap(texts, width, style) {
    const lines = [];
    for (const text of texts.filter(Boolean)) {
      const [first, ...words] = text.split(" ");
      lines.push(first);
      for (const word of words) {
        const longer = `${lines.at(-1)} ${word}`;
        if (widest([longer], style) <= width) lines[lines.length - 1] = longer;
        else lines.push(word);
      }
    }
    return lines;
  }

  // The most round numbers that lie at least `spacing` pixels apart on an axis of this length, and never only one.
  function ticks([low, high], length, spacing) {
    const scale = vega.scale("linear")().domain([low, high]);
    const choices = [1, 2, 3, 5, 8].map((count) => scale.ticks(count)).filter((values) => values.length > 1);
    return choices.findLast(([first, second]) => ((second - first) / (high - low)) * length >= spacing) ?? choices[0];
  }

  for (const [name, action] of Object.entries({ widest, wrap, ticks })) vega.expressionFunction(name, action);
})();
