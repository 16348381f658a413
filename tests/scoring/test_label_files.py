"""Scores of labels as people have them."""

from pathlib import Path

import pytest

from seldzoo import Events, score
from seldzoo.io.splits import listed_classes
from seldzoo.scoring.editions import FRAMES
from seldzoo.scoring.scorers import EditionScorer

DOG = Events([0], [1], ["dog"], azimuth=[170])
HEADER = "filename\tonset\toffset\tevent_label\n"


def write(**files):
    for name, text in files.items():
        path = Path(name.replace("__", "/").replace("_", "."))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


@pytest.mark.parametrize("edition", [None, "2018", "2023"])
def test_a_label_without_an_elevation_is_judged_by_its_azimuth(edition):
    found = DOG.replace(azimuth=[-175], elevation=[50])
    assert score(DOG, found, edition)["doa_error"] == pytest.approx(15)
    assert score(DOG.replace(elevation=[0]), found, edition)["doa_error"] > 50


@pytest.mark.parametrize(("edition", "alarms"), [("frames", 3), ("blocks", 1)])
def test_a_class_without_references_is_beside_the_mean_and_not_in_it(edition, alarms):
    found = Events.concatenate([DOG, Events([0], [0.3], ["rain"], azimuth=[0])])
    scores = score(DOG, found, edition)
    assert (scores["f_score"], scores["false_alarms"]) == (1, {"rain": alarms})


def test_a_folded_score_says_so(cli):
    DOG.write("a.csv")
    assert "cannot tell up from down" in cli("score a.csv a.csv --array uma-8")
    assert "folded" not in cli("score a.csv a.csv --array foa")


@pytest.mark.parametrize(
    ("predicted", "f_score"),
    [
        ({"p_tsv": HEADER + "a.wav\t2\t3\tdog\nb.wav\t0\t1\tdog"}, 0),
        ({"p_tsv": HEADER + "clips/B.WAV\t2\t3\tdog"}, 2 / 3),
        ({"p_tsv": HEADER + "a\t0\t1\tdog\nb\t2\t3\tdog\nd\t0\t2\tdog"}, 2 / 3),
        ({"p__a_txt": "0\t1\tdog", "p__b_txt": "2\t3\tdog", "p__c_txt": ""}, 1),
    ],
)
def test_each_row_of_a_table_of_many_files_belongs_to_its_file(predicted, f_score):
    write(r_tsv=HEADER + "a.wav\t0\t1\tdog\nb.wav\t2\t3\tdog\nc.wav\t\t\t", **predicted)
    assert score("r.tsv", next(Path().glob("p*")))["f_score"] == pytest.approx(f_score)


@pytest.mark.parametrize(
    "text",
    ["bell\ndog\n", "Class\nbell\n\ndog", "id,name\n1,dog\n0,bell", "# mine\nbell\t0\ndog\t1"],
)
def test_classes_txt_names_the_numbers_of_references(text):
    write(
        classes_txt=text, test__a_csv="0,1,0,30,10", p__a_csv="start,end,label,azimuth\n0,.1,Dog,30"
    )
    assert listed_classes(Path("test")) == ["bell", "dog"]
    assert score("test", "p")["classes"]["dog"]["f_score"] == 1


def test_2025_also_gives_the_f_that_requires_onscreen():
    truth = Events([0, 1], [1, 2.1], ["0", "0"], azimuth=20, distance=2, onscreen=[1, 1])
    scores = score(truth, truth.replace(onscreen=[0, 1]), "2025", average="micro")
    assert (scores["f_score"], scores["onscreen_f_score"]) == (1, 0.5)


def test_only_the_figures_own_name_says_that_less_is_better():
    scorer = EditionScorer(FRAMES, ["error_beep"])
    keys = ["f_score/error_beep", "doa_error/error_beep", "error_rate"]
    assert [*map(scorer.is_error, keys)] == [False, True, True]
