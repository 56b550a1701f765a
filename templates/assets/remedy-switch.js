// Builds a patient's switch between remedies from their table, so that the page holds its numbers only once.
(() => {
  "use strict";
  const table = document.querySelector("#remedies table");
  const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
  const remedies = [...table.tBodies[0].rows].map((row) => {
    const [, risk, flag, trust] = [...row.cells].map((cell) => cell.textContent.trim());
    const name = row.cells[0].firstChild.textContent;
    return { row, name, risk, flag, trust, outcome: row.querySelector("small")?.textContent };
  });
  const [now] = remedies;
  const readout = make("output");

  function show(remedy) {
    for (const { row } of remedies) row.classList.toggle("advised", row === remedy.row);
    const flagged = remedy.flag.startsWith("yes");
    const changed = flagged !== now.flag.startsWith("yes");
    const lottery = remedy.flag.includes("lottery") ? ", by a lottery whose draw never changes" : "";
    const state = `${flagged ? "Flagged" : "Not flagged"}${lottery}${remedy === now ? "" : changed ? ": a change" : ", as now"}.`;
    const parts = [make("b", { textContent: state })];
    if (remedy.risk === "same") parts.push(" Only the decision rule differs, not the score.");
    else if (remedy.risk === "–") parts.push("");
    else if (remedy.outcome) parts.push(` The risk of “${remedy.outcome}” is ${remedy.risk}.`);
    else if (remedy === now) parts.push(` The ${table.tHead.rows[0].cells[1].textContent.toLowerCase()} is ${remedy.risk}.`);
    else if (!now.risk.endsWith("%")) parts.push(` The risk would be ${remedy.risk}.`);
    else parts.push(` The risk would be ${remedy.risk}, against ${now.risk} now.`);
    if (remedy.trust !== "–") parts.push(" Trust grade: ", remedy.row.querySelector(".mark").cloneNode(true));
    readout.replaceChildren(...parts);
  }

  const choices = make("fieldset", { className: "switch" });
  choices.append(make("legend", { className: "unseen", textContent: "Remedy" }));
  for (const remedy of remedies) {
    const input = make("input", { type: "radio", name: "remedy", checked: remedy === now, oninput: () => show(remedy) });
    choices.appendChild(make("label")).append(input, remedy.name);
  }
  table.before(choices, readout);
  show(now);
})();
