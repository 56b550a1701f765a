"""The audit's figures, as the tables, charts and pictures of a card."""

from dataclasses import dataclass

from generator.audits.cohort_summary import GroupSize, ModelFacts, RowCount
from generator.audits.curves import CalibrationBin
from generator.audits.explanations import Importance
from generator.audits.limitations import Limitation
from generator.audits.performance import MetricRow
from generator.audits.what_if import OnnxCheck
from generator.core import formats
from generator.core.conclusions import Finding
from generator.core.formats import is_absent
from generator.core.metrics import COMPARED, METRICS, NoEstimate
from generator.core.tables import EVERYONE
from generator.pages.alerts import InUse, group_table
from generator.pages.answers import Answers
from generator.pages.cards.conclusions import mark
from generator.pages.cards.parts import Cell, Chart, Fact, Section, Table
from generator.pages.evidence import EvidenceMap
from generator.pages.figures import ACCENT, Axis, Line, diagonal, line_figure
from generator.pages.importance import importance_figure
from generator.pages.pictures import IconArray
from generator.pages.plain_text import plain_text
from generator.pages.site import Site
from generator.pages.verdicts import Verdicts, mark_of

STEPS = {
    "read": "Read",
    "excluded": "Excluded by the study",
    "immature": "Too recent for an outcome",
    "no_outcome": "No known outcome",
    "censored": "Censored, and allowed for by weights",
    "treated": "Treated, so not judged",
    "set_aside": "Set aside, as too few like them went untreated",
    "trained": "Not held out",
    "no_score": "No score",
    "evaluated": "Evaluated",
}


@dataclass(frozen=True)
class Hundred:
    """So many of 100 patients are `filled` dots. If the figure is hidden there is no count, and `text` says why."""

    filled: int | None
    text: str
    dots = IconArray(100)


@dataclass(frozen=True)
class KeyFigure:
    metric: str
    label: str
    cell: Cell


def hundreds(site: Site, answers: Answers) -> list[Hundred]:
    """Returns the cases that are found, and the flags that are right."""
    rows, say = [answers.measures[name] for name in ("sensitivity", "ppv")], site.sentences("cards")
    counts = [None if is_absent(row.estimate) else round(100 * row.estimate) for row in rows]
    return [Hundred(count, plain_text(say.of_hundred(row, count))) for row, count in zip(rows, counts, strict=True)]


def key_figures(site: Site, answers: Answers) -> list[KeyFigure]:
    names = ("auroc", "sensitivity", "ppv", "observed_to_expected" if answers.facts.probabilities else "flag_rate")
    return [KeyFigure(name, METRICS[name].label, _estimate(answers.measures[name])) for name in names]


def overall(site: Site, answers: Answers) -> list[Table | Chart | Fact]:
    say, measures = site.sentences("cards"), answers.measures
    names = [name for name, metric in METRICS.items() if answers.facts.probabilities or not metric.needs_probabilities]
    rows = [
        [Cell(METRICS[name].label, f"({formats.lower_first(METRICS[name].plain)})"), _estimate(measures[name])]
        for name in names
    ]
    note = plain_text(say.measures_note(_hides([measures[name] for name in names])))
    table = Table(
        "Everyone together", ["Measure", "Estimate (95% interval)"], {"": rows}, "performance", note, "metrics"
    )
    bins = [row for row in site.rows(CalibrationBin, model=answers.model, attribute=EVERYONE) if row.n > 0]
    if not bins:
        return [table, Fact("Calibration curve", [plain_text(say.no_curve(answers.facts))], "calibration")]
    top = max(value for row in bins for value in (row.predicted, row.high, 0.01) if not is_absent(value))
    points, sizes = [(row.predicted, row.observed, row.low, row.high) for row in bins], [row.n for row in bins]
    curve = Line("", "All patients", points, ACCENT, dots=True, notes={"Patients": [*map(formats.count, sizes)]})
    figure = line_figure(
        [diagonal("", top), curve], Axis("Predicted risk"), Axis("Observed rate"), "calibration", heading=""
    )
    title = plain_text(say.calibration_title(measures["observed_to_expected"]))
    return [
        table,
        Chart(title, plain_text(say.calibration_note(_undrawn(measures["auroc"].n, bins))), figure, "calibration"),
    ]


def _undrawn(evaluated: float, bins: list[CalibrationBin]) -> int:
    """Returns about how many patients are in bands that a public edition hides: more than rounding accounts for."""
    rest = evaluated - sum(row.n for row in bins if not is_absent(row.predicted))
    return int(rest) if rest > 2.5 * (len(bins) + 1) else 0


def by_group(site: Site, model: str, verdicts: Verdicts) -> list[Table | Fact]:
    """Returns each group's measures, with its gap from its reference beneath each."""
    say, probabilities = site.sentences("cards"), site.one(ModelFacts, model=model).probabilities
    names = [name for name in COMPARED if probabilities or not METRICS[name].needs_probabilities]
    rows = [
        row for row in site.rows(MetricRow, model=model) if row.attribute in site.study.groups and row.metric in names
    ]
    if not rows:
        return [Fact("Each group", [plain_text(say.no_groups())], "by-group")]
    gaps = {(row.attribute, row.group, row.metric): row for row in verdicts.rows}
    figures = {(row.attribute, row.group, row.metric): row for row in rows}
    bands: dict[str, list[list[Cell]]] = {}
    for attribute, group in dict.fromkeys(key[:2] for key in figures):
        cells = [_with_gap(site, figures[attribute, group, name], gaps.get((attribute, group, name))) for name in names]
        bands.setdefault(plain_text(say.against(attribute)), []).append([Cell(group), *cells])
    header, note = ["Group", *(METRICS[name].label for name in names)], plain_text(say.groups_note(_hides(rows)))
    key = [mark(site, tone) for tone in verdicts.singles.marks]
    return [Table("Each group, and its gap from the reference", header, bands, "by-group", note, "findings", key)]


def alerts(site: Site, in_use: InUse) -> Section:
    say, own = site.sentences("alerts"), group_table(site, in_use)
    parted = [(name, [text.partition(" ") for text in texts]) for name, *texts in own.rows]
    figures = [[Cell(name), *(Cell(value, interval) for value, _, interval in texts)] for name, texts in parted]
    table = Table("Alerts in each group", own.headers, {"": figures}, "", plain_text(say.table_note()), "alerts")
    return Section("How early does it warn, and at what cost?", "alerts", [table], plain_text(say.in_full(in_use)))


def _estimate(row: MetricRow) -> Cell:
    if row.reason == NoEstimate.SUPPRESSED:
        return Cell("Hidden")
    if is_absent(row.estimate):
        return Cell("No estimate", f"as {row.reason}")
    form = METRICS[row.metric].form
    return Cell(form(row.estimate), "" if is_absent(row.low) else f"({formats.span(row.low, row.high, form)})")


def _with_gap(site: Site, row: MetricRow, gap: Finding | None) -> Cell:
    cell, note = _estimate(row), ""
    if gap is None:
        return cell
    if not is_absent(gap.gap):
        note = formats.with_interval(gap.gap, gap.low, gap.high, METRICS[row.metric].gap_form)
    elif not is_absent(row.estimate):
        note = "reference hidden" if gap.reason == NoEstimate.SUPPRESSED else "none for the reference"
    return Cell(cell.text, cell.aside, note, mark(site, mark_of(gap)))


def _hides(rows: list[MetricRow]) -> bool:
    return any(row.reason == NoEstimate.SUPPRESSED for row in rows)


def importance(site: Site, model: str) -> list[Chart]:
    if not (rows := site.rows(Importance, model=model)):
        return []
    say = site.sentences("cards")
    title, note = plain_text(say.importance_title(rows[:2])), plain_text(say.importance_note(rows[0].unit))
    return [Chart(title, note, importance_figure(site, model), "importance")]


def cohort(site: Site, facts: ModelFacts) -> list[Fact | Table]:
    """Returns what became of every row, and the size of each group."""
    steps = STEPS | ({"trained": "Used for training"} if facts.trained_here else {})
    fates = [f"{steps[row.step]}: {_count(row.n)}." for row in site.rows(RowCount, model=facts.model) if row.n != 0]
    bands: dict[str, list[list[Cell]]] = {}
    for row in site.rows(GroupSize, model=facts.model):
        if row.attribute != EVERYONE:
            counts = (row.n, row.trained, row.evaluated) if facts.trained_here else (row.n, row.evaluated)
            bands.setdefault(site.words.attribute(row.attribute), []).append(
                [Cell(row.group), *(Cell(_count(n)) for n in counts)]
            )
    header = ["Group", "All", "Training", "Evaluated"] if facts.trained_here else ["Group", "All", "Evaluated"]
    title = f"{formats.upper_first(site.words.rows)} in each group"
    return [Fact("Every row", [" ".join(fates)], "rows"), Table(title, header, bands, "group-sizes", source="groups")]


def _count(number: float) -> str:
    return "few or none" if is_absent(number) else formats.count(number)


def caveats(site: Site, model: str) -> list[Fact]:
    rows = {row.reason: row for row in site.rows(Limitation, model=model)}.values()
    return [
        Fact("What the audit could not do", [f"{row.feature}. {row.reason}" for row in rows]),
        Fact("Limits of any audit", site.sentences("cards").LIMITS_OF_ANY_AUDIT),
    ]


def evidence(site: Site, maps: list[EvidenceMap]) -> Fact:
    return Fact("Evidence maps", [plain_text(site.sentences("evidence").summary(maps))], "evidence")


def provenance(site: Site, model: str) -> list[Fact]:
    say, record = site.sentences("cards"), site.edition.provenance
    own, is_public = record.models[model], site.edition.kind == "public"
    scores = "Published results" if is_public else "Scores"
    hashes = {
        "Published counts" if is_public else "Data": record.cohort_sha256,
        "Published settings" if is_public else "Settings": record.settings_sha256,
        "Model file" if own.file_sha256 else scores: own.sha256,
    }
    return [
        Fact("Audited", [plain_text(say.audited())]),
        *(Fact(f"{name}, SHA-256", [digest], is_code=True) for name, digest in hashes.items()),
        Fact("ONNX copy", [plain_text(say.onnx(row)) for row in site.rows(OnnxCheck, model=model)]),
        Fact("Software", [", ".join(f"{name} {version}" for name, version in record.versions.items())]),
        Fact("Checking", [plain_text(say.checking())]),
    ]
