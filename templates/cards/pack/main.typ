// The committee pack: its two opening pages, what is concluded of each model, and the full record.
#import "text.typ": *
#import "parts.typ": sections, set-out
#import "opening.typ": decision, summary

#let (margin, paper) = ((x: 1.9cm, top: 1.9cm, bottom: 1.8cm), (width: 21cm, height: 29.7cm))
#let area = (width: paper.width - 2 * margin.x, height: paper.height - margin.top - margin.bottom)

#let marking = {
  let words = text(size: 7.5pt, weight: "bold", tracking: 0.04em, upper(pack.marking))
  if pack.restricted { box(fill: ink, outset: (y: 3pt), inset: (x: 4pt), text(white, words)) } else { text(ink, words) }
}
#let header(name) = text(muted, size: 8.5pt, grid(columns: (1fr, auto), gutter: 1em, name, marking))

#set document(title: pack.title)
#set text(font: "Libertinus Serif", size: 9.5pt, fill: ink, lang: "en", region: "gb")
#set par(leading: 0.5em, spacing: 0.85em)
#set list(spacing: 0.6em)
#set enum(spacing: 0.6em)
#set page(..paper, margin: margin, header: header(none), footer: {
  set text(muted, size: 8pt)
  pack.audit
  h(1fr)
  context [Page #counter(page).display() of #counter(page).final().first()]
})
#show heading.where(level: 1): set text(size: 23pt)
#show heading.where(level: 1): set block(above: 0pt, below: 0.6em)
#show heading.where(level: 2): set text(size: 13.5pt, fill: accent)
#show heading.where(level: 2): set block(above: 1.3em, below: 0.65em)
#show heading.where(level: 3): set text(size: 10.5pt)
#show heading.where(level: 3): set block(above: 1.2em, below: 0.55em)

// Sets the fullest version that fits one page, at the largest size that it can. Failing that, the last runs on.
#let one-page(..versions) = context {
  let fits((body, factor)) = measure(body, width: area.width / factor).height * factor <= area.height
  let last = versions.pos().last()
  let tries = versions.pos().map(body => (1.15, 1.07, 1).map(factor => (body, factor))).join() + (0.94, 0.87, 0.8, 0.72).map(factor => (last, factor))
  let found = tries.find(fits)
  let (body, factor) = if found == none { (last, 1) } else { found }
  if found == none { body } else {
    place(top + left, scale(factor * 100%, origin: top + left, block(width: area.width / factor, height: area.height / factor, body)))
  }
}

#let facts-label(card, at) = block(width: 100%, breakable: false, above: 1.2cm, stroke: 1.2pt + ink, radius: 2pt, inset: (x: 13pt, top: 13pt, bottom: 5pt), {
  block(stroke: (bottom: 4pt + ink), inset: (bottom: 9pt), below: 11pt, grid(
    columns: (1fr, auto), gutter: 1em, align: (left + bottom, right + bottom),
    [#heading(level: 1, text(size: 19pt, card.name))#label("card-" + str(at))], text(size: 12pt, weight: "bold")[Model facts],
  ))
  par(text(size: 1.15em)[#marked(card.standing). #card.answer])
  block(above: 1.1em, below: 1em, grid(columns: (1fr, 1fr), gutter: 1cm, ..card.hundreds.map(own => {
    if own.filled != none { patients(own.filled, 5.6cm) }
    own.text
  })))
  block(stroke: (top: 1.5pt + ink), inset: (y: 7pt), above: 0pt, below: 0pt, grid(columns: (1fr,) * 4, gutter: 6pt, ..card.key_figures.map(own => {
    [#text(size: 0.9em, own.label) \ #text(size: 1.5em, weight: "bold", own.cell.text) #small(own.cell.aside)]
  })))
  set-out(card.facts)
  note(context [#card.note Full record: page~#counter(page).at(label("record-" + str(at))).first().])
})

#page(one-page(summary(details: 4, steps: pack.cards.len() == 1), summary(details: 4), summary(details: 2), summary(details: 1), summary(), summary(watched: false)))
#page(header: header(pack.title), one-page(decision))

// A page is headed by the models that it tells of.
#set page(header: context {
  let starts = range(pack.cards.len()).map(at => locate(label("card-" + str(at))).position())
  let ends = starts.slice(1).map(next => next.page - int(next.y < margin.top + 1.5cm)) + (calc.inf,)
  let here = here().page()
  header(pack.cards.zip(starts, ends).filter(((_, start, end)) => start.page <= here and here <= end).map(((card, ..)) => card.name).join(" · "))
})
#for (at, card) in pack.cards.enumerate() {
  facts-label(card, at)
  sections(card.conclusions, 2)
}

#set page(header: header[The full record])
= The full record

The numbered sections are those of Mitchell and colleagues (2019), less what a model’s facts label has already said. † marks the authors’ own statements, which the audit does not check.

#if pack.shared != () {
  heading(level: 2)[What holds for every model]
  sections(pack.shared, 3)
}
#for (at, card) in pack.cards.enumerate() {
  block(sticky: true, above: 2em, width: 100%, stroke: (bottom: 2pt + ink), inset: (bottom: 6pt))[#heading(level: 2, card.name)#label("record-" + str(at))]
  sections(card.sections, 3, name: if pack.cards.len() > 1 { card.label })
}
