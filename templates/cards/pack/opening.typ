// The pack's first page, which stands alone, and the page that is signed.
#import "text.typ": *

#let (logo, several) = (json("logo.json"), pack.cards.len() > 1)
#let card-page(at) = context link(label("card-" + str(at)))[page #counter(page).at(label("card-" + str(at))).first()]
#let whose(models) = if models != "" [ #if models.len() < 40 { box(small[(#models)]) } else { small[(#models)] }]
#let marked-lines(..lines) = grid(columns: (2cm, 1fr), row-gutter: 0.75em, ..lines.pos().flatten())

#let scorecard = table(
  columns: (1.25fr, 0.95fr, 1.25fr, 1.15fr), stroke: (x, y) => (bottom: if y == 0 { 1.2pt + ink } else { hairline }),
  inset: (x, y) => (left: 0pt, right: 8pt, y: if y == 0 { 4pt } else { 6pt }),
  table.header(..([Model], [Answer], [Cases that it finds], [Groups]).map(small)),
  ..pack.cards.enumerate().slice(0, calc.min(pack.cards.len(), 10)).map(((at, card)) => {
    let (found, met) = (card.hundreds.first().filled, card.limits.filter(status => status == "met").len())
    (
      [#text(size: 1.1em, weight: "bold", card.label) \ #small[#card.predicts]],
      [#text(size: 1.1em, marked(card.standing)) \ #small[#if card.limits != () [#met of #card.limits.len() limits met \ ]See #card-page(at)]],
      if found != none { patients(found, 3.2cm) } + small(card.found),
      text(size: 0.75em, strip(card.groups.slice(0, calc.min(card.groups.len(), 60)))) + block(above: 0.6em, small(card.groups_clear)),
    )
  }).flatten(),
)

// Every problem is named. Their figures, and the things to watch, give way if the page has no room.
#let summary(details: 0, steps: false, watched: true) = {
  if logo != none { block(below: 1.2em, box(width: 6cm, height: 1.2cm, align(left, image(bytes(logo), height: 100%, fit: "contain")))) }
  block(below: 0.9em, text(accent, weight: "semibold")[Model audit · Committee pack · #pack.date])
  heading(level: 1, pack.title)
  par(text(size: 1.2em)[#strong(pack.opening) #pack.scope])
  let purpose = pack.cards.first().facts.find(part => part.anchor == "purpose")
  if not several and purpose != none { grid(columns: (auto, 1fr), gutter: 8pt, text(muted)[Its stated purpose], prose(purpose.blocks)) }
  scorecard
  let marks = pack.cards.map(card => card.groups).flatten().dedup().sorted(key: mark => ("red", "yellow", "open", "dash", "green").position(own => own == mark.shape))
  let word(mark) = lower(mark.word) + if mark.tone == "unknown" { ", which is not a pass" }
  note({
    pack.scorecard_note + " "
    if marks != () [Each shape is one group: #marks.map(mark => [#shape(mark)~#word(mark)]).join("; ").]
    if pack.cards.len() > 10 [ The pack has cards for #(pack.cards.len() - 10) more models.]
  })
  let listed = pack.findings.filter(((found, ..)) => watched or found.mark.tone == "problem")
  if pack.findings != () {
    heading(level: 2)[What did the audit find?]
    marked-lines(listed.enumerate().map(((at, (found, models, is-shared))) => (marked(found.mark), {
      let is-problem = found.mark.tone == "problem"
      [#text(weight: if is-problem { "semibold" } else { "regular" }, found.title)#whose(models)]
      // A finding that several models share has other figures for each.
      if at < details and (is-problem or at == 0) and not is-shared {
        let told = if found.picture == none { found.text } else { found.picture.note }
        if told != "" [\ #told]
        if found.picture != none { side-by-side(found.picture, 3.2cm) }
        if steps and found.step != "" { block(above: 0.6em)[#text(muted, emph[Next step.]) #found.step] }
      }
    })))
    if listed.len() < pack.findings.len() { note[The cards give the things to watch.] }
  }
  heading(level: 2)[Are the limits met?]
  par(pack.limits)
  marked-lines(pack.unmet.map(((limit, models)) => (marked((shape: "red", word: "Not met")), [#limit#whose(models)])))
  if pack.changes != "" {
    heading(level: 2)[What has changed since approval?]
    par[#pack.changes Page 2 has the details.]
  }
  block(fill: colours.accent-wash, inset: 10pt, radius: 2pt, width: 100%, above: 1.3em, {
    heading(level: 2)[What is asked of the committee?]
    enum(..pack.asked)
  })
  note(pack.notices.join(" ") + if extras.lacking { " " + pack.lacking_glyphs })
}

#let blank(words, ..span) = table.cell(text(muted, size: 7.5pt, words), ..span)

#let decision = {
  heading(level: 1)[The committee’s decision]
  [This pack records no decision until it is signed.]
  if pack.changes != "" {
    heading(level: 2)[What has changed since approval?]
    par(pack.changes)
    list(..pack.change_lines.map(((line, models)) => [#breakable(line)#whose(models)]))
  }
  heading(level: 2)[May #if several [each model] else [the model] be used?]
  let tick = box(width: 9pt, height: 9pt, stroke: 0.6pt + ink)
  table(
    columns: (1.4fr, 1.3fr) + (0.75fr,) * 4, inset: (left: 0pt, y: 6pt), stroke: (x, y) => (bottom: if y == 0 { rule } else { hairline }),
    align: (x, y) => (if x > 1 { center } else { left }) + if y == 0 { bottom } else { horizon },
    table.header(..([Model, and its hash], [The audit’s answer], [Approved], [Approved with conditions], [Deferred], [Not approved]).map(small)),
    ..pack.cards.map(card => ([#strong(card.label) \ #small(code(card.hash))], marked(card.standing)) + (tick,) * 4).flatten(),
  )
  table(
    columns: (1.2fr, 1fr, 1.4fr, 0.7fr), rows: (if pack.changes == "" { 4.5cm } else { 1.6cm }, 1.1cm), stroke: rule, inset: 4pt,
    blank([Conditions, and the reasons for the decision], colspan: 3), blank[Review by],
    ..([Name], [Role], [Signature], [Date]).map(blank) * 3,
    blank([Digest of the audit, as #code("clinaudit verify") prints it], colspan: 4),
  )
  note(pack.hashes_note)
  grid(columns: (2cm, 1fr), row-gutter: 0.6em, small[Data], code(pack.hashes.first()), small[Settings], code(pack.hashes.last()))
}
