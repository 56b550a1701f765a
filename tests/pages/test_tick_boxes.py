"""A model that takes a tick box as an input uses the attribute that the boxes make."""

import generator
from tests.cohorts import patients, study


def test_an_attribute_is_an_input_if_one_of_its_boxes_is(tmp_path):
    table = patients(300).assign(box1=lambda rows: rows.race == "White", box2=lambda rows: rows.race != "White")
    settings = study(
        {"train": "logistic", "features": ["lab", "box2"]},
        groups={"race": {"boxes": {"box1": "White", "box2": "Black"}}, "sex": {}},
        site={"pages": ["patients"], "patients": 1},
    )
    report = generator.audit(settings, data=table.drop(columns="race"), jobs=1)
    assert report.tables["protected_inputs"][["feature", "trait"]].to_numpy().tolist() == [["box2", "race"]]
    report.write(tmp_path / "site")
    page = next(tmp_path.glob("site/patients/*/*.html")).read_text("utf-8")
    assert "does not take sex as an input" in page
