import gc
import weakref
from contextlib import closing

import generator
from generator.disclosure import editions
from tests.cohorts import demo_study


def test_a_closed_case_leaves_memory_at_once_and_its_tables_stay():
    study = demo_study(600, trust={"refits": 20}, training_data={"draws": 5})
    study["data"]["sensitivity"] = "confidential"
    gc.disable()
    try:
        with closing(generator.audit(study, jobs=1).tables) as case:
            public, restricted = editions(case)
        cohort = weakref.ref(case.cohort)
        del case
        assert cohort() is None
    finally:
        gc.enable()
    assert len(restricted.tables["records"]) == 600
    assert "records" not in public.tables
