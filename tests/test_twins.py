import pytest

from scripts.twins import installed_modules, with_twins

NEEDS = ["xgboost>=2.1.4", "onnx>=1.18", "onnxruntime>=1.22", "mini-racer>=0.14"]


def environment(folder, **modules):
    for name, module in modules.items():
        (about := folder / f"{name}-1.0.dist-info").mkdir()
        (about / "METADATA").write_text(f"Name: {name}\nVersion: 1.0\n")
        (about / "RECORD").write_text(f"{module}/__init__.py,,\n{module}/onnx/__init__.py,,\n")
    return installed_modules([str(folder)])


@pytest.mark.parametrize("installed", [{}, {"xgboost": "xgboost"}, {"xgboost": "xgboost", "xgboost_cpu": "xgboost"}])
def test_the_usual_packages_are_required_unless_a_twin_stands_in_for_one(tmp_path, installed):
    assert with_twins(NEEDS, environment(tmp_path, clinaudit="generator", **installed)) == NEEDS


def test_a_twin_is_known_by_its_files_and_required_in_the_usual_packages_place(tmp_path):
    owners = environment(tmp_path, xgboost_cpu="xgboost", own_build="onnxruntime", py_mini_racer="py_mini_racer")
    assert with_twins(NEEDS, owners) == ["xgboost-cpu>=2.1.4", "onnx>=1.18", "own-build>=1.22", "py-mini-racer>=0.14"]


def test_another_package_with_our_modules_name_stops_the_install(tmp_path):
    with pytest.raises(SystemExit, match="`generator` of reports"):
        with_twins(NEEDS, environment(tmp_path, reports="generator"))
