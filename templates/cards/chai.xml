{# The CHAI Applied Model Card, schema v0.2. Its text is Markdown. What nobody wrote is "Not provided". #}
{% import "parts.html" as parts with context %}
{% import "sentences/findings.html" as say %}
{% import "sentences/cards.html" as tell %}
{% set record = card.record %}
{% set overall = record.metrics | selectattr("attribute", "eq", "all") | list %}
{% set calibration = ("brier", "observed_to_expected", "calibration_intercept", "calibration_slope") %}
{% macro text() %}{{ markdown(caller()) }}{% endmacro %}
{% macro stated(key) %}{{ markdown(card.stated(key) or tell.absent()) }}{% endmacro %}
{% macro headed() %}{% for key in varargs %}<h3>{{ key | upper_first }}</h3>{{ card.stated(key) or tell.absent() }}{% endfor %}{% endmacro %}
{% macro result(label, value) %}<MetricResult><Label>{{ markdown(label | escape) }}</Label><ValueJson>{{ value }}</ValueJson></MetricResult>{% endmacro %}
{% macro estimates(rows) %}
  {% for row in rows if row.estimate is not none %}
    {{ result(METRICS[row.metric].label ~ ("" if row.attribute == "all" else ", " ~ words.attribute(row.attribute) ~ ": " ~ row.group), estimate_json(row.estimate, row.low, row.high)) }}
  {% endfor %}
{% endmacro %}
{% macro tested() %}
  <TestType>Retrospective audit of recorded outcomes.</TestType>
  <TestingDataDescription>{% call text() %}<p>{{ tell.evaluated(card) | trim }}.</p>{{ headed("data origin") }}{% endcall %}</TestingDataDescription>
{% endmacro %}
{% macro results() %}
  <Results>{{ caller() | trim or result("Not shown: too few patients, or the scores do not allow it", single_json(none)) }}</Results>
{% endmacro %}
<AppliedModelCard>
  <BasicInfo>
    <ModelName>{% call text() %}{{ record.model.label }}{% endcall %}</ModelName>
    <ModelDeveloper>{{ stated("developer") }}</ModelDeveloper>
    <DeveloperContact>{{ stated("contact") }}</DeveloperContact>
  </BasicInfo>
  <ReleaseInfo>
    <ReleaseStage>{{ stated("release stage") }}</ReleaseStage>
    <ReleaseDate>{{ stated("release date") }}</ReleaseDate>
    <ReleaseVersion>{{ stated("version") }}</ReleaseVersion>
    <GlobalAvailability>{{ stated("availability") }}</GlobalAvailability>
    <RegulatoryApproval>{{ stated("regulatory status") }}</RegulatoryApproval>
  </ReleaseInfo>
  <ModelSummary>
    <Summary>{% call text() %}{{ card.stated("summary") or tell.absent() }}{% include "cards/notices.html" %}{% endcall %}</Summary>
    <Keywords>{% if record.synthetic %}<Keyword>synthetic</Keyword>{% endif %}{% if record.edition == "restricted" %}<Keyword>restricted</Keyword>{% endif %}</Keywords>
  </ModelSummary>
  <UsesAndDirections>
    <IntendedUseAndWorkflow>{% call text() %}{{ card.stated("purpose") or tell.absent() }}{{ headed("oversight") }}{% endcall %}</IntendedUseAndWorkflow>
    <PrimaryIntendedUsers>{{ stated("users") }}</PrimaryIntendedUsers>
    <HowToUse>{{ stated("how to use") }}</HowToUse>
    <TargetedPatientPopulation>{{ stated("patients") }}</TargetedPatientPopulation>
    <CautionedOutOfScopeSettings>{{ stated("cautions") }}</CautionedOutOfScopeSettings>
  </UsesAndDirections>
  <Warnings>
    <KnownRisksAndLimitations>{% call text() %}
      {{ card.stated("limits") or tell.absent() }}
      <h3>Limits of the audit</h3>
      <ul>{{ parts.limitations(site.rows("limitations", model=model)) }}</ul>
      {% include "pages/card-limits.md" %}
    {% endcall %}</KnownRisksAndLimitations>
    <KnownBiasesOrEthicalConsiderations>{% call text() %}
      {{ card.stated("ethics") or tell.absent() }}
      <h3>Findings of the audit</h3>
      <ul>{% for line in card.found + card.explained %}<li><b>{{ line.title }}.</b> {{ line.text }}</li>{% endfor %}</ul>
      <p>{{ tell.tallies(card) }}</p>
    {% endcall %}</KnownBiasesOrEthicalConsiderations>
    <ClinicalRiskLevel>{{ stated("risk level") }}</ClinicalRiskLevel>
  </Warnings>
  <TrustIngredients>
    <AISystemFacts>
      <OutcomesAndOutputs>{% call text() %}Predicts {{ words.outcome(card.facts.outcome) }}. {{ tell.output(card) }}. Flags: {{ parts.flag_rule(card.facts) | lower_first }}.{% endcall %}</OutcomesAndOutputs>
      <ModelType>{% call text() %}<p>{{ tell.method(card) }}</p>{{ card.stated("design") }}{% endcall %}</ModelType>
      <InputDataSource>{{ stated("data origin") }}</InputDataSource>
      <OutputAndInputDataTypes>{% call text() %}<dl><dt>Inputs<dd><p>{{ tell.inputs(card) }}</p>{{ card.stated("inputs") }}<dt>Output<dd>{{ tell.output(card) }}</dl>{% endcall %}</OutputAndInputDataTypes>
      <DevelopmentDataCharacterization>{% call text() %}{{ card.stated("training data") }}<p>{{ tell.training(card) }}</p>{% endcall %}</DevelopmentDataCharacterization>
      <BiasMitigationApproaches>{{ stated("bias mitigation") }}</BiasMitigationApproaches>
      <OngoingMaintenance>{% call text() %}{{ card.stated("update plan") or tell.absent() }}{% if card.changes %}{% include "card-changes.html" %}{% endif %}{% endcall %}</OngoingMaintenance>
      <Security>{{ stated("security") }}</Security>
      <Transparency>{% call text() %}{{ headed("sign-off") }}<h3>Provenance</h3>{% include "provenance.html" %}{% endcall %}</Transparency>
    </AISystemFacts>
    <TransparencyInformation>
      <FundingSource>{{ stated("funding") }}</FundingSource>
      <StakeholdersConsulted>{{ stated("stakeholders") }}</StakeholdersConsulted>
    </TransparencyInformation>
  </TrustIngredients>
  <KeyMetrics>
    <UsefulnessUsabilityEfficacy>
      <MetricGoal>To measure how well the scores rank patients, and whom the flag finds and misses. Rates run from 0 to 1.</MetricGoal>
      {% call results() %}{{ estimates(overall | rejectattr("metric", "in", calibration)) }}{% endcall %}
      <Interpretation>{% call text() %}{{ say.performance(model) }} The audit measures predictions. It does not show that acting on them helps patients.{% endcall %}</Interpretation>
      {{ tested() }}
      <ValidationProcessAndJustification>{% call text() %}<p>{{ tell.held_out(card) }}</p>{{ headed("external validation") }}{% endcall %}</ValidationProcessAndJustification>
    </UsefulnessUsabilityEfficacy>
    <FairnessEquity>
      <MetricGoal>{% call text() %}To find gaps in performance between groups. {{ tell.compared() }}{% endcall %}</MetricGoal>
      {% call results() %}
        {% for name, label in {"comparisons": "Comparisons between groups", "disparity": "Unexplained disparities", "explained": "Gaps that differences in risk explain", "no_material_gap": "Comparisons with no material gap", "inconclusive": "Inconclusive comparisons"}.items() %}
          {{ result(label, single_json(record.single_attributes[name])) }}
        {% endfor %}
        {{ estimates(record.metrics | selectattr("attribute", "in", study.groups) | selectattr("metric", "in", card.verdicts.metrics)) }}
      {% endcall %}
      <Interpretation>{% call text() %}{{ tell.tallies(card) }} An inconclusive comparison is not a pass.{% endcall %}</Interpretation>
      {{ tested() }}
      <ValidationProcessAndJustification>{% call text() %}{{ tell.verdict_rule() }}{% endcall %}</ValidationProcessAndJustification>
    </FairnessEquity>
    <SafetyReliability>
      <MetricGoal>To measure whether the predicted risks match what happened.</MetricGoal>
      {% call results() %}{{ estimates(overall | selectattr("metric", "in", calibration)) }}{% endcall %}
      <Interpretation>{% call text() %}<p>Observed ÷ expected and the calibration slope are ideally 1, and the intercept 0. The audit does not test safety in clinical use.</p>
        {% if record.policy %}<p>{{ card.policy_summary }}</p><ul>{% for line in card.policy %}<li>{{ line }}</li>{% endfor %}</ul>{% endif %}
      {% endcall %}</Interpretation>
      {{ tested() }}
      <ValidationProcessAndJustification>{% call text() %}{{ tell.held_out(card) }}{% endcall %}</ValidationProcessAndJustification>
    </SafetyReliability>
  </KeyMetrics>
  <Resources>
    <EvaluationReferences>{% call text() %}{{ headed("references", "outcome evidence") }}{% endcall %}</EvaluationReferences>
    <PeerReviewedPublications>{{ stated("publications") }}</PeerReviewedPublications>
    <PatientConsentOrDisclosure>{{ stated("consent") }}</PatientConsentOrDisclosure>
  </Resources>
  <Bibliography/>
</AppliedModelCard>
