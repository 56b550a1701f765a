"""What columns and their values are usually called. Each pattern is searched for in a name's words, parted by spaces.

A name is only one piece of evidence: the modules that use these also look at what a column holds. The
patterns are left as text, since a build uses few of them and compiling all takes a while.
"""

import re
import unicodedata

WHOSE_OR_WHEN = (
    "patient|pat|pt|member|admit|adm|admission|disch|discharge|enc|encounter|visit|index|current|anchor|baseline|dx|"
    "diagnosis"
)
AGE_WORD = rf"({WHOSE_OR_WHEN})?age(group|grp|band|cat|(in)?(yrs?|years?)|at({WHOSE_OR_WHEN}))?|ridageyr"


def _unaccented(text: str) -> str:
    return "".join(letter for letter in unicodedata.normalize("NFKD", text) if not unicodedata.combining(letter))


def _words(alternatives: str) -> str:
    return rf"\b({_unaccented(alternatives)})\b"


def _only(alternatives: str, beside: str) -> str:
    """One of the alternatives, and no other word than those that may stand beside it."""
    return rf"^(({beside}) )*({_unaccented(alternatives)})( ({beside}))*$"


_PERSON = "patient(en)?|subject|person|member|participant|beneficiary|paciente|paziente|pacjenta?|пациента?|患者"
_PERSON_ABBREVIATED = r"p|pat|pt|u?subj|pers|mbr|bene|enrol\w*|client|indiv\w*|respondent|child|infant"
_KEY = "id|key|nbr|sk|hash|[gu]uid|identifier|token"
_NUMBER = "no|nr|num|number|nummer|numero|code|codigo"
KEY = _words(rf"({_PERSON}|{_PERSON_ABBREVIATED}|encounter|visit|stay|row|case)?({_KEY})|mrn|csn|seqn|row ?names?")
ROW_NUMBER = _words(r"^(row ?(names?|id|number)?|index|unnamed \d+|s[lr]? no)$")
NUMBERED = _words(f"{_NUMBER}|index|account|record|encounter|visit|patient|subject|unnamed")
PERSON = _words(rf"({_PERSON})\w*|pat|pt|pid|bene|mrn|empi|nhs|medical record")
# The name of a person's identifier and of nothing else, unlike `patient_class`.
PERSON_KEY = _words(
    rf"^({_PERSON}|id)$|({_PERSON}|{_PERSON_ABBREVIATED}) ?({_KEY}|{_NUMBER})$|"
    rf"^({_KEY}|{_NUMBER}) (d[eo]l? )?({_PERSON})$|mrn|empi|ssn|(nhs|medical record|social security) ?({_NUMBER})"
)
# Things that many patients share.
SHARED = _words(
    r"prov\w*|doctor|dr|phys\w*|surgeon|attending|clinician|nurse|gp|pcp|npi|practice|hosp\w*|site|facility|clinic|"
    r"cent(re|er)|ward|unit|dep(t|artment)|zip\w*|post ?code|postal|tract|county|city|area|region|diag\w*|dx\d*|"
    r"icd\w*|drg|cpt|proc\w*|drug|ndc|plan|pay[eo]r|house\w*|family|strat\w*|cluster|batch|(first|given) ?name|"
    r"organi[sz]ation|^code$|\w*description|reason\w*"
)
PRIVATE = _words(
    "(first|last|given|family|middle|full|patient|pat|pt|doctor|provider|physician|attending) ?name|^name$|surname|"
    r"forename|ssn|social security|address|street|\w*phone|mobile|fax|e ?mail|zip\w*|post ?code|postal|dob|birth ?date|"
    "date of birth|passport|licen[cs]e|latitude|longitude|notes?|comments?|^(nombre|nome?)$|apellidos?|prénom|"
    "(vor|nach)name|geburtsdatum|nacimiento|naissance|nascimento|plz|姓名"
)
NOT_THE_TIME = _words(r"\w*birth\w*|dob|dod|death\w*|readmi\w*|next|follow\w*|export\w*|updated")
THE_TIME = _words(r"predict\w*|scored|index|disch\w*|admi\w*|encounter|visit")
_ENCOUNTER = "(enc|encounter|(icu|unit|hosp)?stay|visit|h?adm|admission|episode|spell)(id)?|csn"
ENCOUNTER = _words(_ENCOUNTER)
# The name of an encounter's identifier and of nothing else, unlike `length_of_stay`.
ENCOUNTER_KEY = _only(_ENCOUNTER, f"{_KEY}|pat|patient|icu|hospital")
# Time as a number, counted from some moment such as the admission.
ELAPSED = _words(r"time|t|offset|\w+offset|(hour|hr|minute|min|second|sec|day)s?|iculos")
EVENT_TYPE = _words("event|type|kind")
SITE = r"^(hospital|site|facility|cent(re|er|ro)|clinic|klinik|campus|care setting)( ?(id|name|code))?$"
WEIGHT = _words(r"(survey|sampl\w*|person|design) ?(weight|wt)s?|wt(mec|int)\w*|perwt\w*|pweight|ipw")

_AGE = f"{AGE_WORD}|edad|idade|età|alter|leeftijd|wiek|ålder|usia|umur|возраст|年龄|年齢"
_SEX = "sex[eo]?|gender|female|male|riagendr|género|genre|geschlecht|sesso|geslacht|płeć|cinsiyet|пол|性别|性別"
_RACE = r"race(c|cd|cat|eth|grp)?|ridreth\d?|raza|raça"
_ETHNICITY = r"ethnic\w*|hispanic|etnia|ethnie"
_BESIDE = rf"{WHOSE_OR_WHEN}|bene|at|in|on|y|yrs?|years?|group|band|dem|is|c|cd|code|ident|desc|name|birth|legal"
AGE, SEX, RACE = _words(_AGE), _words(_SEX), _words(_RACE)
# The patient's own and nothing else, unlike `age_adjusted_rate` or `donor_sex`.
PLAIN_AGE, PLAIN_SEX = _only(_AGE, _BESIDE), _only(_SEX, _BESIDE)
PLAIN_RACE = _only(f"{_RACE}|{_ETHNICITY}|race ethnicity", _BESIDE)
BIRTH = _words("dob|yob|birth ?(date|dt|year)|(date|year) of birth")
NOT_YEARS = _words(r"d|days?|weeks?|wks?|months?|mos?|hours?|hrs?|gest\w*|adj\w*|diff\w*|gap|z|cent[er]+d")
FEMALE = _words("^(f|w|female|wom[ae]n|girl|femme|féminin|mujer|fem[ei]nino|weiblich|femmina|vrouw|ж|女)$")
MALE = _words("^(m|h|male|m[ae]n|boy|homme|masculino?|hombre|männlich|maschio|м|男)$")
A_RACE = _words("^(white|black|asian|caucasian|african american|pacific islander|american indian|native american)$")
BOX_PREFIX = _words(f"{_RACE}|{_BESIDE}|yn|flag")
# In the order in which they are proposed.
ATTRIBUTES = (
    f"{RACE}|{A_RACE}",
    _words(_ETHNICITY),
    SEX,
    AGE,
    _words(r"insurance|insurer|pay[eo]r|fin(ancial)? class|seguro|versicherung"),
    _words("language|interpreter|idioma|langue|sprache"),
    _words("deprivation|imd|adi|svi|income"),
)

_DEATH = (
    r"(hosp|icu|cv)?(dea(d|ths?)|died?|mort)|deceased|expire\w*|mort(e|o|ality|alidade?|alité)?|fatal|muert[eo]|fallec\w+|"
    "defunción|óbito|exitus|décès|décédée?|decesso|deceduto|^to[dt]$|verstorben|overleden|zgon|смерть|умер|死亡"
)
_READMISSION = (
    r"readm\w*|rehosp\w*|reingreso|reinterna\w+|wiederaufnahme|heropname|再入院|"
    r"unplanned ra\d*|ra ?(7|14|28|30|60|90)(d|days?)?|\d+ ?(d|days?) ra"
)
_SURVIVAL = r"alive|surviv\w+|viv[oa]|vivante?|sobreviv\w+|survie|überlebt|lebend"
_RECOVERY = r"cured?|recovered|improved|success\w*|good|favou?rable|healthy|normal|benign[eo]?|attended|showed"
# A name that says that this is what a model predicts.
_LABEL = "outcomes?|label|target|^y$|y true|ground truth|endpoint|^class(e|ification)?$|desenlace|desfecho|esito"
LABEL = _words(_LABEL)
# A name that may say so.
RESULT = _words(
    rf"^(status|results?|resultado|ergebnis|diagnos\w+|response|case|cens\w*|{_RECOVERY})$|(vital|patient) status"
)
_EVENT = rf"({_DEATH}|{_READMISSION}|{_SURVIVAL})\d*d?|event[os]?|relapsed?|rec+ur\w*|no ?show|deteriorat\w*"
_CONDITION = r"sepsis\d?|cancer|diabet\w+|stroke|aki|complications?|icu|disease|infection|failure|attack|chd|cvd|falls?"
# A condition that may arise during the stay.
COMPLICATION = _words("^(sepsis|aki|complications?|icu( transfer)?)( (yn|flag))?$")
EVENT, CONDITION = _words(_EVENT), _words(_CONDITION)
# An outcome's name and nothing else, unlike `target_inr` or `recurrent_uti`.
PLAIN_OUTCOME = _only(
    f"{_LABEL}|{_EVENT}",
    rf"{_LABEL}|{_EVENT}|{_CONDITION}|\d+[a-z]*|days?|years?|months?|in|at|within|hosp(ital)?|unplanned|is|was|yn?|n|"
    "flag|ind|value|true|actual|observed|status",
)
HORIZON = (
    r"(\d|\b(one|two|five|ten)) ?(d|days?|dias|j|jours|tage|h|hours?|hrs?|mo?|months?|y|yrs?|years?)\b|\bday ?\d\d"
)
CENSORING = _words(r"cens\w*")
MEDICINE = _words("meds?|medications?|drugs?|rx")
AMOUNT = _words("costs?|charges|spend|expenditure")
PAST = _words(r"prior|prev\w*|past|history|hx|baseline|tm1|last|family|relatives|fam|antecedentes?")
FUTURE = _words(rf"next|future|post|follow ?up|{_DEATH}|{_READMISSION}|{_SURVIVAL}|outcome")
# How long a patient was followed, which ends when the event comes.
FOLLOW_UP = _words(
    "^((|[dprs]|fu|rfs|surv|event|obs) ?time|n? ?days|months)$|(time|days|months|years) (to|until)|os|[dpr]fs|fu|lenfol"
)
DEATH = _words(rf"({_DEATH}|{_SURVIVAL})\d*d?")
END_OF_STAY = _words(r"[sh]?los|length of stay|disch\w*|disposition")
GOOD_NEWS = _words(rf"({_SURVIVAL})\d*d?|{_RECOVERY}|discharged home")
GOOD_RESULT = _words(
    rf"{_SURVIVAL}|{_RECOVERY}|live[ds]?|living|free|negativ[eo]?|absen(t|ce)|control|censor(ed)?|home"
)
FREE, NO_SHOW = _words("free"), _words("no ?show")
_YES = "yes|ja|oui|sí|sim|tak|да|是"
AFFIRMATION = _words(f"^({_YES})$")
BAD_RESULT = _words(
    rf"{_DEATH}|{_READMISSION}|poor|bad|positiv[eo]?|case|malign\w*|abnormal|presen(t|ce)|sick|relapsed?|recurr\w+|"
    rf"no ?show|{_YES}"
)
NEGATION = _words("not?|non|none|never|without|nein|nee|não|nie|sin|sans|нет|否")

_PREDICTED = r"pred|predicted|predic[ct]ion(es|s)?|prob|proba|probabili\w+|likelihood|hat|yhat|phat|wahrscheinlichkeit"
PREDICTED = _words(_PREDICTED)
MODEL = _words("model|vendor|score|flag(ged)?|alert")
NOT_A_SCORE = _words(r"factors?|version|id|thresholds?|cut ?off|year|fev\d?|fvc|dlco|body weight")
PREDICTION = _words(rf"{_PREDICTED}|risk|riesgo|risque|\w*risiko|risco|rischio|риск|风险|model|vendor|^score$")
# A points score that is used to predict, unlike a pain score or one of the score's own parts.
POINTS_SCORE = (
    r"\b(lace|[mnp]ews|q?sofa|apache|saps|curb|meld|qrisk|cha2ds2 ?vasc|has ?bled|edi|braden|norton)"
    r" ?(\d+|i+|iv|plus)?( ?(total|score|index|first))*$|"
    r"\b(hospital|grace|timi|wells|heart|braden|morse|framingham|ascvd|early warning|readm\w*|sepsis|mortality|"
    r"deterioration|falls?|no ?show) ?score\b|\b(deterioration|rothman|readm\w*|sepsis|mortality) index\b"
)
LOWER_IS_WORSE = _words("braden|norton|rothman")
MAYBE_PREDICTION = (
    r"pred(?!n)|risk|prob(?!np|lem)|score|\b(puntuacion|puntaje|punteggio|logit|chance|expected)\b|^output$"
)
P_OF = "^p "  # as in `p_death`, and `p_tau`
# What is measured on a patient, or scored at the bedside to describe one.
MEASUREMENT = _words(
    r"quality|pain|apgar|gleason|gcs|glasgow|coma|asa|ecog|karno\w*|charlson|elixhauser|comorbid\w*|symptoms?|"
    r"phq\d*|gad\d*|mmse|[tz] score|bmi|weight|height|[sd]?bp|pressure|pulse|rate|temp\w*|(s[ap]|fi)o2|glucose|"
    r"(hb)?a1c|chol\w*|creat\w*|lactate|trop\w*|albumin|bili\w*|h(a?emo)?g?(lo)?b(in)?|count|ratio|level|size|dose|lab|"
    r"time|days|hours|years?|duration|length|distance|visits|num(ber)?"
)
PERCENT = r"%|\b(pct|percent|percentage|porcentaje|prozent)\b"
RANK = _words("percentile|pctl|quantile|decile|rank")
CODE = _words(r"id|code|cd|type|drg|icd")


def says(pattern: str, name: str) -> bool:
    return bool(re.search(pattern, words_of(name)))


def words_of(name: str) -> str:
    """`PatientID` and `patient_id` both have the words "patient id". Accents are dropped."""
    parted = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", _unaccented(name)).lower()
    return " ".join(re.findall(r"[^\W_]+|%", parted))
