// The parts of generator/pages/cards/parts.py.
#import "text.typ": *

#let entry(side, body, inset: 3.3pt, width: 2.9cm) = block(above: 0pt, below: 0pt, stroke: (top: hairline), inset: (y: inset), {
  set par(spacing: 0.6em)
  grid(columns: (width, 1fr), column-gutter: 6pt, side, body)
})

#let fact(part) = entry(text(muted, breakable(part.term)), {
  if part.is_code { code(part.lines.first()) }
  else if part.lines.len() == 1 { breakable(part.lines.first()) }
  else { list(..part.lines.map(breakable)) }
})

#let statement(part) = entry(text(muted)[#breakable(part.term)~†], {
  prose(part.blocks)
  if part.continues != "" { small(emph[In full under “#part.continues”.]) }
})

#let finding(part) = block(breakable: false, above: 0pt, below: 0pt, entry(marked(part.mark), inset: 4.5pt, width: 1.9cm, {
  par[#strong(part.title + ".") #part.text]
  if part.picture != none and part.mark.tone == "problem" { side-by-side(part.picture, 3.4cm) }
  if part.step != "" { par[#text(muted, emph[Next step.]) #part.step] }
}))

// The commonest verdicts on a gap are told by their shapes alone, which the key explains.
#let contents(cell) = {
  let is-quiet = cell.mark != none and cell.mark.tone in ("inconclusive", "no_material_gap") and cell.note != ""
  let figure = {
    if cell.gauge != none { gauge(cell.gauge) + h(4pt) }
    breakable(cell.text)
    if cell.aside != "" [ #small(cell.aside)]
  }
  if cell.text == "" and cell.mark != none { return [#marked(cell.mark) #small(cell.aside)] }
  let lines = if cell.text != "" { (figure,) } else { () }
  if cell.note != "" { lines.push(if is-quiet { small(shape(cell.mark) + h(0.3em)) } + small(cell.note)) }
  if cell.mark != none and not is-quiet { lines.push(text(size: 0.86em, marked(cell.mark))) }
  lines.join(linebreak())
}

#let key(marks) = if marks != () {
  note(marks.map(mark => [#text(ink, marked(mark)): #mark.meaning]).join(h(0.6em) + " "))
}

#let widths(part) = (
  answer-lines: (1fr, auto, 2.6fr, auto, 1.85cm, auto),
  limit-lines: (1.2fr, auto, 1.7fr),
  performance: (1fr, auto),
  by-group: (0.8fr,) + (1fr,) * (part.header.len() - 1),
).at(part.anchor, default: (1fr,) + (auto,) * (part.header.len() - 1))

#let tabulated(part, bands: auto) = {
  let count = part.header.len()
  let rows = for (heading, rows) in (if bands == auto { part.bands } else { bands }) {
    // A band's heading is a header too, so that it never ends a page.
    if heading != "" { (table.header(level: 2, table.cell(colspan: count, inset: (top: 5.5pt, left: 0pt), strong(heading))),) }
    for cell in rows.flatten() {
      let is-loud = cell.mark != none and cell.mark.tone in ("disparity", "unexplained")
      (table.cell(fill: if is-loud { colours.at(cell.mark.shape + "-wash") }, breakable: false, contents(cell)),)
    }
  }
  set text(size: 0.9em, number-width: "tabular")
  set par(leading: 0.38em)
  table(
    columns: widths(part), stroke: (x, y) => (bottom: hairline), align: (x, y) => if y == 0 { bottom } else { top } + if x > 0 and part.anchor == "group-sizes" { right } else { left },
    inset: (x, y) => (left: if x == 0 { 0pt } else { 4pt }, right: 3pt, y: 2.7pt),
    table.header(..part.header.map(name => text(muted, size: 0.94em, name)), table.hline(stroke: rule)),
    ..rows,
  )
}

#let titled(part) = if part.title != "" { block(sticky: true, above: 1.1em, below: 0.5em, strong(part.title)) }

#let figures(part) = {
  titled(part)
  let lengths = part.bands.map(((heading, rows)) => rows.len() + 1)
  if part.anchor == "group-sizes" and lengths.len() > 1 and lengths.sum() < 60 {
    // Two columns, parted at the band that is nearest the middle.
    let middle = range(1, lengths.len()).sorted(key: at => calc.abs(2 * lengths.slice(0, at).sum() - lengths.sum())).first()
    let halves = (part.bands.slice(0, middle), part.bands.slice(middle))
    block(breakable: false, above: 0pt, grid(columns: (1fr, 1fr), gutter: 1cm, ..halves.map(bands => tabulated(part, bands: bands))))
  } else { block(above: 0.5em, below: 0.7em, sticky: part.note != "" and lengths.sum(default: 0) <= 18, breakable: lengths.sum(default: 0) > 18, tabulated(part)) }
  note(part.note + if part.anchor == "answer-lines" { " The line on a bar is a 95% interval." })
  key(part.key)
}

#let drawing(part) = image(part.figure, width: 6.3cm, alt: "Chart: " + part.title)

// A chart that ranks the inputs is told as a line of its figures.
#let ranking(part) = entry(text(muted)[Leading inputs], {
  [#part.title. #part.note ]
  small(part.figure.map(row => breakable(row.first()) + "\u{a0}" + row.last()).join("; ") + ".")
})

// The calibration curve stands beside the table of measures.
#let set-out(parts) = {
  let curve = parts.find(part => part.kind == "chart" and part.anchor == "calibration" and part.figure in extras.charts)
  for part in parts.filter(part => part != curve) {
    if curve != none and part.kind == "table" and part.anchor == "performance" {
      block(breakable: false, above: 0.9em, grid(columns: (1fr, 6.3cm), column-gutter: 4mm, figures(part), titled(curve) + note(curve.note) + drawing(curve)))
    } else { (fact: fact, statement: statement, finding: finding, table: figures, ranking: ranking, chart: part => figures(part.table)).at(part.kind)(part) }
  }
}

#let sections(sections, level, name: none) = for section in sections {
  heading(level: level, section.title + if name != none [ #text(muted, weight: "regular")[· #name]])
  if section.opening != "" { block(sticky: section.parts != (), above: 0pt, below: 0.8em, section.opening) }
  set-out(section.parts)
}
