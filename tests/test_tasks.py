"""The twenty tasks, from ARFF files and from a stand-in for OpenML."""

import hashlib
import io
import json
from urllib.error import URLError

import arff
import numpy as np
import pytest

from mdep.experiments.tasks import N_FEATURES, TASKS, paper_data


def made_up_arff(name, labels=None):
    """Return a file with a task's class counts, and features that mean little."""
    task, generator = TASKS[name], np.random.default_rng(0)
    labels = labels or [task.first.split()[0], task.second.split()[0]]
    padding = [(f"zero{n}", "NUMERIC") for n in range(N_FEATURES[task.source] - 2)]
    rows = [
        [
            *[0] * len(padding),
            round(code + generator.normal(), 3),
            generator.choice(["x", "y", "z", None]),
            labels[code],
        ]
        for code in np.repeat([0, 1], task.counts)
    ]
    target = "selector" if name == "liver-disorders" else "class"
    attributes = [("drinks", "NUMERIC"), ("kind", ["x", "y", "z"]), (target, labels)]
    return arff.dumps(
        {"relation": name, "attributes": padding + attributes, "data": rows}
    )


class Reply(io.BytesIO):
    def info(self):
        return {}


@pytest.fixture
def openml(monkeypatch, tmp_path):
    """Answer `fetch_openml`'s requests in this process, from the text that is set."""

    def describe(text, number):
        columns = arff.loads(text)["attributes"]
        # OpenML's target for liver-disorders is "drinks", and it ignores "selector".
        target = "drinks" if number == 8 else columns[-1][0]
        return [
            {
                "index": str(index),
                "name": name,
                "data_type": "nominal" if isinstance(kind, list) else "numeric",
                "is_target": str(name == target).lower(),
                "is_ignore": str(name == "selector").lower(),
                "is_row_identifier": "false",
                "number_of_missing_values": "0",
            }
            for index, (name, kind) in enumerate(columns)
        ]

    def urlopen(request):
        if served["text"] is None:
            raise URLError("no network")
        text = served["text"]
        (*_, kind, number) = request.full_url.split("/")
        if kind == "download":
            return Reply(text.encode())
        description = {
            "status": "active",
            "format": "ARFF",
            "file_id": number,
            "url": f"https://openml.invalid/download/{number}",
            "md5_checksum": hashlib.md5(text.encode()).hexdigest(),
        }
        replies = {
            "data": {"data_set_description": description},
            "features": {"data_features": {"feature": describe(text, int(number))}},
            "qualities": {"data_qualities": {"quality": []}},
        }
        return Reply(json.dumps(replies[kind]).encode())

    served = {"text": None}
    monkeypatch.setattr("sklearn.datasets._openml.urlopen", urlopen)
    monkeypatch.setattr("sklearn.datasets._openml.time.sleep", lambda _: None)
    monkeypatch.setenv("SCIKIT_LEARN_DATA", str(tmp_path / "cache"))
    return served


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(
    ("name", "labels"),
    [
        ("sonar", ["Mine", "Rock"]),
        ("liver-disorders", None),
        ("satimage-25", ["2.", "5."]),
        ("vote", None),
        ("house-votes-84", None),
    ],
)
def test_openml_gives_what_a_file_gives_and_is_cached(
    name, labels, openml, tmp_path, monkeypatch
):
    openml["text"] = made_up_arff(name, labels)
    (tmp_path / f"{TASKS[name].source}.arff").write_text(openml["text"])
    monkeypatch.setenv("MDEP_DATA", str(tmp_path))
    from_file = paper_data(name)[1:3]
    assert np.isnan(from_file[0]).any() == (name != "house-votes-84")
    monkeypatch.delenv("MDEP_DATA")
    np.testing.assert_equal(paper_data(name)[1:3], from_file)
    openml["text"] = None
    np.testing.assert_equal(paper_data(name)[1:3], from_file)


@pytest.mark.parametrize("name", TASKS)
def test_the_real_files_have_the_papers_counts_by_both_routes(
    name, data_folder, openml, monkeypatch
):
    X, y = paper_data(name)[1:3]
    assert len(X) == sum(TASKS[name].counts)
    assert abs(y.sum() - TASKS[name].counts[1]) == (name == "australian")
    if len(X) < 1000:
        content = arff.loads((data_folder / f"{TASKS[name].source}.arff").read_text())
        openml["text"] = arff.dumps({**content, "description": ""})
        monkeypatch.delenv("MDEP_DATA")
        np.testing.assert_equal(paper_data(name)[1:3], (X, y))


def test_faults_name_the_task_and_the_cause(openml, tmp_path, monkeypatch):
    monkeypatch.delenv("MDEP_DATA", raising=False)
    with pytest.raises(OSError, match=r"Task sonar.*no network.*MDEP_DATA"):
        paper_data("sonar")
    monkeypatch.setenv("MDEP_DATA", str(tmp_path))
    with pytest.raises(OSError, match=r"Task sonar.*No such file"):
        paper_data("sonar")
    for text, cause in [
        ("nonsense", "cannot read"),
        (made_up_arff("sonar", ["Rock", "Mine"]), "expected 111.*97 and 111"),
        (made_up_arff("vote", ["Mine", "Rock"]), "expected 60 feature.*has 16"),
    ]:
        (tmp_path / "sonar.arff").write_text(text)
        with pytest.raises((OSError, ValueError), match=f"Task sonar.*{cause}"):
            paper_data("sonar")


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace(",", " , ").encode(),
        lambda text: ("% Donné par X\n" + text + "\n\n% the end\n").encode("cp1252"),
    ],
)
def test_a_file_saved_in_another_way_gives_the_same_task(resave, tmp_path, monkeypatch):
    monkeypatch.setenv("MDEP_DATA", str(tmp_path))
    path, text = tmp_path / "vote.arff", made_up_arff("vote")
    path.write_text(text)
    expected = paper_data("vote")[1:3]
    path.write_bytes(resave(text))
    np.testing.assert_equal(paper_data("vote")[1:3], expected)


def test_an_id_column_is_refused(tmp_path, monkeypatch):
    content = arff.loads(made_up_arff("vote"))
    content["attributes"].insert(0, ("id", "NUMERIC"))
    content["data"] = [[number, *row] for number, row in enumerate(content["data"])]
    (tmp_path / "vote.arff").write_text(arff.dumps(content))
    monkeypatch.setenv("MDEP_DATA", str(tmp_path))
    with pytest.raises(ValueError, match=r"expected 16 feature.*has 17: \['id'"):
        paper_data("vote")
