// Tables, by their class on the page.
#import "text.typ": *

#let washes = (disparity: colours.red-wash, unexplained: colours.yellow-wash)

#let widths(part, count) = {
  if styled(part, "audited") { (1.15fr, 2fr, auto, 0.95fr, 0.95fr, 1.05fr, auto) }
  else if styled(part, "limits") { (1.2fr, auto, 1.6fr) }
  else if styled(part, "measures") { (1fr, 4.6cm) }
  else if styled(part, "narrow") { (1fr,) + (1.7cm,) * (count - 1) }
  else if styled(part, "grid") { (0.95fr,) + (1fr,) * (count - 1) }
  else if styled(part, "steps") { (1fr, 1.7fr, 1.5fr, 1.4fr, 1fr, 1fr) }
  else if styled(part, "tallies") { (1.3fr,) + (1fr,) * (count - 1) }
  else if styled(part, "answers") { (1.1fr, 0.9fr, 1fr, 0.8fr, 2.4fr) }
  else if styled(part, "decisions") { (1.4fr, 1.1fr, 0.8fr, 1.7fr, 0.8fr, 1fr) }
  else if styled(part, "figures") { (if count < 5 { 2.6fr } else { 1.3fr },) + (1fr,) * (count - 1) }
  else { (1fr,) * count }
}

#let contents(cell, part) = {
  if styled(cell, "tick") { box(width: 8pt, height: 8pt, stroke: 0.6pt + ink, baseline: 1pt) }
  else if styled(cell, "card-page") { context link(label("card-" + words(cell)))[p.~#counter(page).at(label("card-" + words(cell))).first()] }
  else if styled(cell, "column") { text(muted, size: 0.94em, runs(cell)) }
  else if styled(part, "measures") { runs(cell) }
  else if styled(part, "grid") and spans(cell).any(span => "mark" in span) {
    // A verdict, its gap, and the gap's interval.
    let (verdict, ..figures) = spans(cell).filter(span => span.text != " ")
    run(verdict)
    for span in figures { linebreak() + h(1em) + run((text: span.text.trim(), small: true)) }
  } else { stacked(cell) }
}

#let cells(row, part, count) = {
  if styled(row, "band") { return (table.cell(colspan: count, inset: (top: 7pt), stroke: (bottom: rule), text(weight: "semibold", runs(children(row).first()))),) }
  let own = children(row).map(cell => {
    let wash = washes.keys().find(name => styled(cell, name))
    table.cell(colspan: cell.at("number", default: 1), fill: if wash != none { washes.at(wash) }, contents(cell, part))
  })
  own + ([],) * (count - children(row).map(cell => cell.at("number", default: 1)).sum(default: 0))
}

#let signatures(rows) = table(
  columns: (1.2fr, 1fr, 1.4fr, 0.7fr), rows: 1cm, stroke: rule, inset: 4pt,
  ..rows.map(children).flatten().map(cell => table.cell(colspan: cell.number, text(muted, size: 7.5pt, runs(cell)))),
)

#let tabulated(part) = {
  let rows = children(part).filter(child => child.kind == "row" and "blocks" in child)
  if rows == () { return }
  if styled(part, "signatures") { return signatures(rows) }
  let count = calc.max(..rows.map(row => children(row).map(cell => cell.at("number", default: 1)).sum()))
  let headed = children(rows.first()).all(cell => styled(cell, "column") or styled(cell, "head"))
  let figures = if styled(part, "figures") and not styled(part, "steps") { right } else if styled(part, "decisions") { center } else { left }
  let body = rows.enumerate().map(((at, row)) => {
    let own = cells(row, part, count)
    // A band is a header too, so that it never ends a page.
    if at == 0 and headed { (table.header(..own, table.hline(stroke: rule)),) }
    else if styled(row, "band") { (table.header(level: 2, ..own),) }
    else { own }
  })
  for caption in children(part).filter(child => child.kind == "caption") {
    block(sticky: true, above: 1.3em, below: 0.4em, text(weight: "semibold", runs(caption)))
  }
  set text(size: 0.9em, number-width: "tabular")
  set par(leading: 0.42em)
  set table.cell(breakable: false) if "style" in part
  let laid(body) = table(
    columns: widths(part, count),
    align: (x, y) => (if x == 0 { left } else { figures }) + if y == 0 and headed { bottom } else { top },
    inset: (x, y) => (left: if x == 0 { 0pt } else { 4pt }, right: if x == count - 1 { 0pt } else { 4pt }, y: 3.6pt),
    stroke: (x, y) => (bottom: hairline),
    ..body.flatten(),
  )
  if styled(part, "narrow") {
    // Two columns, parted at the band that is nearest the middle.
    let bands = range(2, rows.len()).filter(at => styled(rows.at(at), "band"))
    let middle = bands.sorted(key: at => calc.abs(2 * at - rows.len())).at(0, default: rows.len())
    let second = if middle < rows.len() { laid(body.slice(0, 1) + body.slice(middle)) }
    block(breakable: rows.len() > 30, grid(columns: (1fr, 1fr), gutter: 1.2cm, laid(body.slice(0, middle)), second))
  } else {
    block(breakable: rows.len() > 14 or "style" not in part or styled(part, "limits"), laid(body))
  }
}
