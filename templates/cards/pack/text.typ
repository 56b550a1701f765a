// Colours, and runs of text. Every string comes from pack.json, so none is read as markup.
#let pack = json("pack.json")
#let extras = json("extras.json")
#let colours = pack.colours.pairs().map(((name, code)) => (name, rgb(code))).to-dict()
#let (ink, muted, accent) = (colours.ink, colours.muted, colours.accent)
#let (hairline, rule) = (0.5pt + colours.grid.darken(8%), 0.6pt + colours.rule)

#let spans(part) = part.at("spans", default: ())
#let children(part) = part.at("blocks", default: ())
#let styled(part, name) = name in part.at("style", default: ())
#let words(part) = spans(part).map(span => span.text).join(default: "")

// A verdict has a shape as well as a colour, for a pack that is printed in grey.
#let shapes = (
  red: polygon(fill: colours.red, (0em, 0.62em), (0.34em, 0em), (0.68em, 0.62em)),
  yellow: polygon(fill: colours.yellow, (0em, 0.34em), (0.34em, 0em), (0.68em, 0.34em), (0.34em, 0.68em)),
  green: circle(radius: 0.31em, fill: colours.green),
  open: circle(radius: 0.28em, stroke: 0.7pt + colours.rule),
)

// Typst breaks lines only between words, so a very long one would run off the page.
#let long-word = regex("\S{66,}")
#let breakable(words) = if words.len() < 66 { words } else {
  words.replace(long-word, found => found.text.clusters().chunks(12).map(array.join).join("\u{200B}"))
}

#let run(span) = {
  let body = breakable(span.text)
  if span.len() == 1 { return body }
  if "code" in span { body = text(font: "DejaVu Sans Mono", size: 0.8em, body) }
  if "bold" in span { body = strong(body) }
  if "italic" in span { body = emph(body) }
  if "struck" in span { body = strike(body) }
  if "sub" in span { body = sub(body) }
  if "sup" in span { body = super(body) }
  if "link" in span and span.link.len() < 2000 { body = link(span.link, underline(stroke: 0.4pt, offset: 1.5pt, text(accent, body))) }
  if "small" in span { body = text(muted, size: 0.88em, body) }
  if "mark" in span {
    let shape = box(width: 1em, align(left, shapes.at(span.mark, default: shapes.open)))
    body = shape + "\u{2060}" + if span.mark == "open" { text(muted, body) } else { text(weight: "semibold", body) }
  }
  body
}

#let runs(part) = spans(part).map(run).join(default: [])

// Small print goes on a line of its own.
#let stacked(part) = {
  let at = spans(part).position(span => "small" in span)
  if at in (none, 0) { return runs(part) }
  spans(part).slice(0, at).map(run).join()
  linebreak()
  spans(part).slice(at).map(run).join()
}
