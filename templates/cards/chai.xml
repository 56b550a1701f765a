{# The CHAI Applied Model Card, schema v0.2. Its text is Markdown. What nobody wrote is "Not provided". #}
{% import "sentences/cards.html" as tell %}
{% macro stated(key) %}{{ prose(card.stated(key) or tell.NOT_PROVIDED) }}{% endmacro %}
{% macro said() %}{{ text(caller()) }}{% endmacro %}
{% macro pieces() %}{{ varargs | select | join("\n\n") }}{% endmacro %}
{% macro headed(key) %}{{ pieces("### " ~ key | upper_first, stated(key)) }}{% endmacro %}
{% macro result(label, value) %}<MetricResult><Label>{{ text(label) }}</Label><ValueJson>{{ value }}</ValueJson></MetricResult>{% endmacro %}
{% macro estimates(rows) %}
  {% for row in rows %}
    {% set group = "" if row.attribute == "all" else ", " ~ words.attribute(row.attribute) ~ ": " ~ row.group %}
    {% set absence = "" if row.estimate is not none else " (not shown: " ~ why_absent(row.reason) ~ ")" %}
    {{ result(METRICS[row.metric].label ~ group ~ absence, value_json(row.estimate, row.low, row.high)) }}
  {% endfor %}
{% endmacro %}
{% macro tested() %}
  <TestType>Retrospective audit of recorded outcomes.</TestType>
  <TestingDataDescription>{{ pieces(text(tell.evaluated(card)), headed("data origin")) }}</TestingDataDescription>
{% endmacro %}
<AppliedModelCard>
  <BasicInfo>
    <ModelName>{{ text(record.model.label) }}</ModelName>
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
    <Summary>{{ pieces(stated("summary"), text(card.notices | join(" "))) }}</Summary>
    <Keywords>{% if record.synthetic %}<Keyword>synthetic</Keyword>{% endif %}{% if record.edition == "restricted" %}<Keyword>restricted</Keyword>{% endif %}</Keywords>
  </ModelSummary>
  <UsesAndDirections>
    <IntendedUseAndWorkflow>{{ pieces(stated("purpose"), headed("oversight")) }}</IntendedUseAndWorkflow>
    <PrimaryIntendedUsers>{{ stated("users") }}</PrimaryIntendedUsers>
    <HowToUse>{{ stated("how to use") }}</HowToUse>
    <TargetedPatientPopulation>{{ stated("patients") }}</TargetedPatientPopulation>
    <CautionedOutOfScopeSettings>{{ stated("cautions") }}</CautionedOutOfScopeSettings>
  </UsesAndDirections>
  <Warnings>
    <KnownRisksAndLimitations>{{ sections.caveats }}</KnownRisksAndLimitations>
    <KnownBiasesOrEthicalConsiderations>{{ pieces(stated("ethics"), "### Findings of the audit", sections.findings, sections.answers) }}</KnownBiasesOrEthicalConsiderations>
    <ClinicalRiskLevel>{{ stated("risk level") }}</ClinicalRiskLevel>
  </Warnings>
  <TrustIngredients>
    <AISystemFacts>
      <OutcomesAndOutputs>{% call said() %}Predicts {{ words.outcome(card.facts.outcome) }}. {{ tell.output(card) }}. Flags: {{ tell.flags(card) | lower_first }}.{% endcall %}</OutcomesAndOutputs>
      <ModelType>{{ pieces(text(tell.method(card)), prose(card.stated("design"))) }}</ModelType>
      <InputDataSource>{{ stated("data origin") }}</InputDataSource>
      <OutputAndInputDataTypes>{{ pieces("### Inputs", text(tell.inputs(card)), prose(card.stated("inputs")), "### Output", text(tell.output(card))) }}</OutputAndInputDataTypes>
      <DevelopmentDataCharacterization>{{ pieces(sections["training-data"], "### 5. Evaluation data", sections["evaluation-data"]) }}</DevelopmentDataCharacterization>
      <BiasMitigationApproaches>{{ stated("bias mitigation") }}</BiasMitigationApproaches>
      <OngoingMaintenance>{{ pieces(stated("update plan"), sections.get("changes")) }}</OngoingMaintenance>
      <Security>{{ stated("security") }}</Security>
      <Transparency>{{ sections.provenance }}</Transparency>
    </AISystemFacts>
    <TransparencyInformation>
      <FundingSource>{{ stated("funding") }}</FundingSource>
      <StakeholdersConsulted>{{ stated("stakeholders") }}</StakeholdersConsulted>
    </TransparencyInformation>
  </TrustIngredients>
  <KeyMetrics>
    <UsefulnessUsabilityEfficacy>
      <MetricGoal>To measure how well the scores rank patients, and whom the flag finds and misses. Rates run from 0 to 1.</MetricGoal>
      <Results>{{ estimates(usefulness) }}</Results>
      <Interpretation>{% call said() %}{{ card.hundreds | join(" ", "text") }} {{ tell.LIMITS_OF_ANY_AUDIT[-1] }}{% endcall %}</Interpretation>
      {{ tested() }}
      <ValidationProcessAndJustification>{{ pieces(text(tell.held_out(card)), headed("external validation")) }}</ValidationProcessAndJustification>
    </UsefulnessUsabilityEfficacy>
    <FairnessEquity>
      <MetricGoal>{% call said() %}To find gaps in performance between groups. {{ tell.compared(card) }}{% endcall %}</MetricGoal>
      <Results>
        {% for name, label in {"comparisons": "Comparisons between groups", "disparity": "Unexplained disparities", "explained": "Gaps that differences in risk explain", "no_material_gap": "Comparisons with no material gap", "inconclusive": "Inconclusive comparisons"}.items() %}
          {{ result(label, value_json(record.single_attributes[name])) }}
        {% endfor %}
        {{ estimates(fairness) }}
      </Results>
      <Interpretation>{% call said() %}{{ card.answer }} {{ tell.gaps(card) }} {{ tell.pairs(card) }} An inconclusive comparison is not a pass.{% endcall %}</Interpretation>
      {{ tested() }}
      <ValidationProcessAndJustification>{{ sections.metrics }}</ValidationProcessAndJustification>
    </FairnessEquity>
    <SafetyReliability>
      <MetricGoal>To measure whether the predicted risks match what happened.</MetricGoal>
      <Results>{{ estimates(safety) }}</Results>
      <Interpretation>{{ pieces("Observed ÷ expected and the calibration slope are ideally 1, and the intercept 0. The audit does not test safety in clinical use.", sections.policy) }}</Interpretation>
      {{ tested() }}
      <ValidationProcessAndJustification>{{ text(tell.held_out(card)) }}</ValidationProcessAndJustification>
    </SafetyReliability>
  </KeyMetrics>
  <Resources>
    <EvaluationReferences>{{ pieces(headed("references"), headed("outcome evidence")) }}</EvaluationReferences>
    <PeerReviewedPublications>{{ stated("publications") }}</PeerReviewedPublications>
    <PatientConsentOrDisclosure>{{ stated("consent") }}</PatientConsentOrDisclosure>
  </Resources>
  <Bibliography/>
</AppliedModelCard>
