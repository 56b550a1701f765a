// Colours, marks, pictures and authors' text. Every string comes from pack.json, so none is read as markup.
#let pack = json("pack.json")
#let extras = json("extras.json")
#let colours = pack.colours.pairs().map(((name, code)) => (name, rgb(code))).to-dict()
#let (ink, muted, accent, pale) = (colours.ink, colours.muted, colours.accent, colours.grid.darken(6%))
#let (hairline, rule) = (0.5pt + pale, 0.6pt + colours.rule)
#let small(body) = text(muted, size: 0.86em, body)
#let note(body) = if body != "" { block(above: 0.7em, below: 0.7em, par(leading: 0.45em, small(body))) }

// Typst breaks lines only between words, so a very long one would run off the page.
#let long-word = regex("\S{40,}")
#let breakable(words) = if words.len() < 40 { words } else {
  words.replace(long-word, found => found.text.clusters().chunks(12).map(array.join).join("\u{200B}"))
}
#let code(words) = text(font: "DejaVu Sans Mono", size: 0.78em, words)

// A verdict has a shape as well as a colour, for a pack that is printed in grey.
#let shape(mark) = box(width: 0.7em, (
  red: polygon(fill: colours.red, (0em, 0.64em), (0.35em, 0em), (0.7em, 0.64em)),
  yellow: polygon(fill: colours.yellow, (0em, 0.35em), (0.35em, 0em), (0.7em, 0.35em), (0.35em, 0.7em)),
  green: circle(radius: 0.32em, fill: colours.green),
  half: circle(radius: 0.29em, stroke: 0.7pt + colours.green, fill: gradient.linear(colours.green, white).sharp(2)),
  open: circle(radius: 0.29em, stroke: 0.7pt + colours.rule),
  dash: pad(y: 0.24em, rect(width: 0.62em, height: 0.14em, fill: colours.rule)),
).at(mark.shape))
#let marked(mark) = shape(mark) + h(0.3em) + "\u{2060}" + text(weight: if mark.shape in ("open", "dash") { "regular" } else { "semibold" }, mark.word)
#let strip(marks) = par(leading: 0.3em, marks.map(shape).join(h(0.1em, weak: true) + "\u{200B}"))

// So many of 100 or 1,000 patients, filled column by column.
#let patients(filled, width, total: 100, colour: accent) = {
  let (columns, rows) = if total == 100 { (20, 5) } else { (50, 20) }
  let step = width / columns
  let dots(from, to, colour) = range(columns).map(column => {
    let (first, last) = (calc.max(from - rows * column, 0), calc.min(to - rows * column, rows))
    if first < last {
      let stroke = (paint: colour, thickness: 0.76 * step, cap: "round", dash: (0pt, step))
      place(line(start: ((column + 0.5) * step, (first + 0.5) * step), end: ((column + 0.5) * step, (last - 0.25) * step), stroke: stroke))
    }
  }).join()
  block(width: width, height: rows * step, above: 0pt, below: 0.5em, dots(0, filled, colour) + dots(filled, total, pale))
}

#let side-by-side(picture, width) = block(above: 0.7em, below: 0.6em, grid(columns: (width, 1fr) * 2, gutter: 2mm, ..(0, 1).map(at => {
  let (count, total) = (picture.counts.at(at), picture.dots.total)
  let caption = par(leading: 0.4em, [*#count* #small[in #(if total == 100 [100] else [1,000]) #picture.captions.at(at)]])
  (patients(count, width, total: total, colour: (accent, colours.rule).at(at)), pad(right: 2mm, caption))
}).flatten()))

#let gauge(own) = box(width: 1.8cm, height: 0.62em, fill: pale, {
  place(rect(width: own.value * 1%, height: 100%, fill: accent.lighten(25%)))
  place(horizon, dx: own.low * 1%, line(length: (own.high - own.low) * 1%, stroke: 0.9pt + ink))
})

#let run(span) = {
  let body = breakable(span.text)
  if "code" in span { body = code(body) }
  if "bold" in span { body = strong(body) }
  if "italic" in span { body = emph(body) }
  if "struck" in span { body = strike(body) }
  if "sub" in span { body = sub(body) }
  if "sup" in span { body = super(body) }
  if "link" in span and span.link.len() < 2000 { body = link(span.link, underline(stroke: 0.4pt, offset: 1.5pt, text(accent, body))) }
  body
}

// The blocks of generator/prose/blocks.py.
#let prose(blocks) = for own in blocks {
  let (words, items) = (own.spans.map(run).join(default: []), own.blocks.map(item => prose((item,))))
  if own.kind in ("paragraph", "cell") { par(words) }
  else if own.kind == "heading" { block(sticky: true, strong(words)) }
  else if own.kind == "code" { block(fill: colours.wash, inset: 5pt, width: 100%, raw(breakable(own.spans.first().text), block: true)) }
  else if own.kind == "quote" { block(stroke: (left: 1.5pt + pale), inset: (left: 7pt, y: 2pt), items.join()) }
  else if own.kind == "list" and own.start != none { enum(start: own.start, ..items) }
  else if own.kind == "list" { list(..items) }
  else if own.kind == "table" {
    let count = calc.max(1, ..own.blocks.map(row => row.blocks.len()))
    let cells = own.blocks.map(row => row.blocks.map(cell => prose((cell,))) + ([],) * (count - row.blocks.len()))
    table(columns: (1fr,) * count, stroke: (bottom: hairline, rest: none), inset: (left: 0pt, rest: 3pt), ..cells.flatten())
  } else { items.join() }
}
