"""FairCareAI's technical report, as its quick start makes it but without intervals: TABLE FOLDER [rounded]

Its calibration curve costs a pass over the rows for each distinct score, so `rounded` rounds them to three decimals.
"""

import json
import sys
from pathlib import Path

from faircareai import FairCareAudit, FairnessConfig, FairnessMetric, UseCaseType

from benchmarks.rivals.common import ATTRIBUTES, prepared

table, cut = prepared(sys.argv[1])
if sys.argv[3:]:
    table["risk"] = table["risk"].round(3)
config = FairnessConfig(
    model_name="Readmission",
    intended_use="Outreach",
    intended_population="Discharged adults",
    primary_fairness_metric=FairnessMetric.EQUALIZED_ODDS,
    fairness_justification="A flag brings help.",
    use_case_type=UseCaseType.INTERVENTION_TRIGGER,
)
audit = FairCareAudit(table, pred_col="risk", target_col="readmitted", config=config, threshold=cut)
for name in ATTRIBUTES:
    audit.add_sensitive_attribute(name)
# Its 1,000 resamples would take minutes, and its workers cost CPU time to start.
results = audit.run(bootstrap_ci=False, n_jobs=1, progress=False)
results.to_html(Path(sys.argv[2]) / "faircare.html")
areas = {
    f"{name}:{group}": measures["auroc"]
    for name, found in results.subgroup_performance.items()
    for group, measures in found["groups"].items()
}
print(json.dumps(areas))
