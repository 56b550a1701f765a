// Searching, filtering and sorting the patient list. Only the rows in view are ever put on the page.
(() => {
  "use strict";
  const PAGE = 25;
  const data = JSON.parse(window.patientsJson);
  const [form, table, found, clear, more] = ["search", "results", "found", "clear", "more"].map((id) => document.getElementById(id));
  const body = table.tBodies[0];
  const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
  const value = (name) => form.elements[name].value;
  const count = (number) => number.toLocaleString("en");

  // Case, accents and the width of digits make no difference to a search.
  const folded = (text) => (/^[ -~]*$/.test(text) ? text : text.normalize("NFKD").replace(/\p{Mn}/gu, "")).toLowerCase();
  const ids = data.ids.map(folded);
  const numbers = data.scores.texts.map((text) => parseFloat(text.replace("−", "-").replace(/[<>,]/g, "")));
  const scores = data.scores.codes.map((code) => numbers[code]);
  const codes = { trust: data.trust, flagged: data.flagged, ...(form.elements.seen && { seen: data.seen }) };
  data.groups.forEach((column, index) => (codes[`group${index}`] = column));
  const filters = [...Object.keys(codes), "lowest", "highest"];

  const orders = new Map();
  function ordered(name) {
    const unscoredLast = (a, b) => Number.isNaN(scores[a]) - Number.isNaN(scores[b]);
    const rising = (a, b) => data.sign * (scores[a] - scores[b]) || data.flagged[a] - data.flagged[b];
    const highest = (a, b) => unscoredLast(a, b) || rising(b, a);
    const named = {
      "": highest,
      low: (a, b) => unscoredLast(a, b) || rising(a, b),
      trust: (a, b) => data.trust[b] - data.trust[a] || highest(a, b),
      id: (a, b) => a - b,
    };
    const compare = named[name] ?? ((a, b) => codes[name][a] - codes[name][b] || highest(a, b));
    if (!orders.has(name)) orders.set(name, ids.map((_, row) => row).sort(compare));
    return orders.get(name);
  }

  // The patient whose whole id was typed, or -1. Ids that differ only in case or accents must be typed as they are.
  function namedPatient() {
    const typed = value("query").trim();
    const [exact, alike] = [data.ids.indexOf(typed), ids.indexOf(folded(typed))];
    return exact >= 0 ? exact : alike === ids.lastIndexOf(folded(typed)) ? alike : -1;
  }

  function withId() {
    const query = folded(value("query").trim());
    if (!query) return ordered(value("order"));
    // Reading the ids in their own order is several times as quick as in the order shown.
    const matches = ids.map((id) => id.includes(query));
    const named = namedPatient();
    return (named < 0 ? [] : [named]).concat(ordered(value("order")).filter((row) => matches[row] && row !== named));
  }

  function filterTest(name) {
    const wanted = name in codes ? form.elements[name].selectedIndex - 1 : Number(value(name));
    if (name === "lowest") return (row) => scores[row] >= wanted;
    return name === "highest" ? (row) => scores[row] <= wanted : (row) => codes[name][row] === wanted;
  }

  // The state follows the "#", which a browser never sends to a server.
  let opened = "";
  function save() {
    const place = { shown: body.rows.length > PAGE && body.rows.length, opened, y: Math.round(scrollY) };
    const state = new URLSearchParams([...new FormData(form), ...Object.entries(place)].filter(([, own]) => own));
    history.replaceState(null, "", `${location.href.split("#")[0]}${String(state) && "#"}${state}`);
  }

  function link(row) {
    const onclick = () => {
      opened = data.ids[row];
      save();
    };
    return make("a", { href: `${data.pages[row]}.html`, textContent: data.ids[row], dir: "auto", onclick });
  }
  const optionText = (name, row) => form.elements[name].options[codes[name][row] + 1].text;
  function addRow(row) {
    const line = body.insertRow();
    line.appendChild(make("th", { scope: "row" })).append(link(row));
    const grade = optionText("trust", row);
    const cells = [
      data.scores.texts[data.scores.codes[row]] || "No score",
      data.flagged[row] ? make("b", { textContent: "Flagged" }) : "Not flagged",
      data.trust[row] < 0 ? "–" : make("span", { className: `mark ${grade.toLowerCase()}`, textContent: grade }),
      ...data.groups.map((_, index) => optionText(`group${index}`, row)),
    ];
    for (const content of cells) line.insertCell().append(content);
  }

  let rows = [];
  let hint = [];
  function show(wanted) {
    rows.slice(body.rows.length, wanted).forEach(addRow);
    found.replaceChildren(rows.length ? `Showing ${count(body.rows.length)} of ${count(rows.length)}.` : "No patient matches.", ...hint);
    more.hidden = body.rows.length === rows.length;
    table.hidden = !rows.length;
  }

  function search(wanted = PAGE) {
    const [matches, active, named] = [withId(), filters.filter(value), namedPatient()];
    rows = active.map(filterTest).reduce((kept, test) => kept.filter(test), matches);
    const hidden = value("query").trim() ? matches.length - rows.length : 0;
    if (named >= 0 && rows[0] !== named) hint = [" The filters hide ", link(named), "."];
    else hint = hidden ? [` The filters hide ${count(hidden)} with a matching id.`] : [];
    clear.hidden = !active.length;
    body.replaceChildren();
    show(wanted);
  }

  function restore() {
    const state = new URLSearchParams(location.hash.slice(1));
    for (const control of form.elements) {
      control.value = state.get(control.name) ?? "";
      if (control.selectedIndex < 0) control.selectedIndex = 0;
    }
    if (filters.some(value) || innerWidth > 700) form.querySelector("details").open = true;
    search(Math.max(PAGE, Number(state.get("shown")) || 0));
    opened = state.get("opened") ?? "";
    [...body.querySelectorAll("a")].find((own) => own.textContent === opened)?.focus({ preventScroll: true });
    // Firefox does not return by itself to a place among rows that a script has added.
    if (state.has("y")) scrollTo(0, Number(state.get("y")));
  }

  let settling;
  addEventListener("scroll", () => {
    clearTimeout(settling);
    settling = setTimeout(save, 250);
  });
  form.addEventListener("input", () => {
    opened = "";
    search();
    save();
  });
  form.addEventListener("submit", (event) => event.preventDefault());
  form.elements.query.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && !event.isComposing && namedPatient() >= 0) location.assign(link(namedPatient()).href);
  });
  clear.addEventListener("click", () => {
    for (const name of filters) form.elements[name].value = "";
    form.dispatchEvent(new Event("input"));
    form.elements.query.focus();
  });
  more.addEventListener("click", () => {
    const first = body.rows.length;
    show(first + PAGE);
    body.rows[first].querySelector("a").focus();
    save();
  });
  // A link within the page, such as the one that skips to its content, is not a new search.
  addEventListener("hashchange", () => (/^#[^=]+$/.test(location.hash) ? save() : restore()));
  document.getElementById("lists").open = false;
  restore();
})();
