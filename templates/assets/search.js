// Searching, filtering and sorting the patient list. Only the rows in view are ever put on the page.
(() => {
  "use strict";
  const PAGE = 25;
  const GRADES = ["Green", "Yellow", "Red"];
  const data = JSON.parse(window.patientsJson);
  const form = document.getElementById("search");
  const table = document.getElementById("results");
  const more = document.getElementById("more");
  const headers = [...table.tHead.rows[0].cells].map((cell) => cell.textContent.trim());
  const ids = data.ids.map((id) => id.toLowerCase());
  const codes = { trust: data.trust, flagged: data.flagged, heldOut: data.heldOut };
  data.groups.forEach((group, index) => (codes[`group${index}`] = group.codes));

  const orders = new Map();
  function ordered(name) {
    const byRisk = (a, b) => data.risks[b] - data.risks[a];
    const descending = (key) => (a, b) => key[b] - key[a] || byRisk(a, b);
    const named = { id: (a, b) => a - b, risk: byRisk, lowRisk: (a, b) => byRisk(b, a), trust: descending(data.trust), flagged: descending(data.flagged) };
    const compare = named[name] ?? ((a, b) => codes[name][a] - codes[name][b] || byRisk(a, b));
    if (!orders.has(name)) orders.set(name, ids.map((_, row) => row).sort(compare));
    return orders.get(name);
  }

  function matching() {
    const value = (name) => form.elements[name]?.value ?? "";
    const query = value("query").trim().toLowerCase();
    const tests = Object.entries(codes)
      .filter(([name]) => value(name) !== "")
      .map(([name, column]) => ((wanted) => (row) => column[row] === wanted)(Number(value(name))));
    // Reading the ids in their own order is several times as quick as in the order shown.
    const found = query ? ids.map((id) => id.includes(query)) : [];
    if (query) tests.push((row) => found[row]);
    if (value("lowest") || value("highest")) {
      const [lowest, highest] = [Number(value("lowest")), Number(value("highest") || 100)];
      tests.push((row) => data.risks[row] >= lowest && data.risks[row] <= highest);
    }
    const rows = tests.reduce((kept, test) => kept.filter(test), ordered(value("order")));
    const exact = query && ids.includes(query) ? rows.findIndex((row) => ids[row] === query) : -1;
    if (exact > 0) rows.unshift(...rows.splice(exact, 1));
    return rows;
  }

  const address = (row) => `${data.pages[row]}.html`;
  function addRow(row) {
    const line = table.tBodies[0].insertRow();
    const name = Object.assign(document.createElement("th"), { scope: "row" });
    name.append(Object.assign(document.createElement("a"), { href: address(row), textContent: data.ids[row] }));
    line.append(name);
    const grade = GRADES[data.trust[row]];
    const cells = [
      data.risks[row] < 0 ? "No score" : data.risks[row].toFixed(1) + data.unit,
      data.flagged[row] ? "Flagged" : "Not flagged",
      grade ? Object.assign(document.createElement("span"), { className: `mark ${grade.toLowerCase()}`, textContent: grade }) : "–",
      ...data.groups.map((group) => group.names[group.codes[row]]),
    ];
    cells.forEach((content, index) => {
      const cell = line.insertCell();
      cell.dataset.label = headers[index + 1];
      cell.append(content);
    });
  }

  let rows = [];
  function showMore() {
    const shown = table.tBodies[0].rows.length;
    rows.slice(shown, shown + PAGE).forEach(addRow);
    const count = Math.min(shown + PAGE, rows.length);
    document.getElementById("found").textContent = rows.length ? `Showing ${count.toLocaleString("en")} of ${rows.length.toLocaleString("en")}.` : "No patient matches.";
    more.hidden = count === rows.length;
    table.hidden = !rows.length;
  }
  function search() {
    rows = matching();
    table.tBodies[0].replaceChildren();
    showMore();
  }
  form.addEventListener("input", search);
  form.elements.query.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && rows.length) location.assign(address(rows[0]));
  });
  form.addEventListener("submit", (event) => event.preventDefault());
  more.addEventListener("click", showMore);
  search();
})();
