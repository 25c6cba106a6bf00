"""`coach report`: its statistics, what it reads, and its page in a browser."""

import base64
import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from browser import chromium
from manual import unlearned
from PIL import Image
from support import rows

import rl_coach_lite as coach
from rl_coach_lite.cli.main import main
from rl_coach_lite.reporting.curves import estimate
from rl_coach_lite.reporting.tables import read_table
from rl_coach_lite.runs.discovery import find_groups, read_run

HOSTILE = '</title><img src=x onerror="document.title=1">$\\frac$'
HEADER = "steps,seconds,mean_return,success_rate\n"


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs") / "mes essais é"
    for name, seed, limit in (("a-0", 0, 5), ("a-1", 1, 5), ("limit=3", 0, 3)):
        changes = {"levels.driver.steps_limit": limit, "env.max_episode_steps": 120}
        place = {"experiment_path": folder, "experiment_name": name}
        coach.train(unlearned(steps=400), seed=seed, overrides=changes, **place)
    return folder


def baseline(name, text):
    Path(name).mkdir()
    Path(name, "evaluations.csv").write_text(HEADER + text)


def test_the_interquartile_mean_and_its_interval():
    values = np.array([-100, 1, 2, 3, 4, 5, 9, 1000.0])
    middle, low, high, runs = estimate(np.column_stack([values, [7, *[np.nan] * 7]]))
    assert (middle.tolist(), runs.tolist(), low[1], high[1]) == ([3.5, 7], [8, 1], 7, 7)
    values = np.random.default_rng(1).normal(size=12)
    resampled = np.sort(np.random.default_rng(2).choice(values, (20_000, 12)))[:, 3:9].mean(1)
    interval = np.ravel(estimate(values[:, None])[1:3])
    np.testing.assert_allclose(interval, np.quantile(resampled, (0.025, 0.975)), atol=0.05)


def test_curves_are_interpolated_and_never_extended():
    baseline("b-0", "0,0,0,\n100,1,10,\n200,2,30,\n")
    baseline("b-1", "0,0,2,\n50,1,4,\n100,2,6,\n150")  # still being written
    assert main(["report", "@sum=b-*", "-o", "out/r.csv"]) == 0
    points = [row for row in rows("out", "r.csv") if row["axis"] == "steps"]
    assert {(row["group"], row["measure"]) for row in points} == {("'@sum", "evaluation return")}
    assert [
        [float(row[key]) for key in ("at", "iqm", "low", "high", "runs")] for row in points
    ] == [
        [0, 1, 0, 2, 2],
        [50, 4.5, 4, 5, 2],
        [100, 8, 6, 10, 2],
        [200, 30, 30, 30, 1],
    ]


def test_runs_are_grouped_by_settings_or_by_label(runs, monkeypatch):
    def found(*names):
        return {group.label: [run.name for run in group.runs] for group in find_groups(names)}

    monkeypatch.setenv("HOME", str(runs.parent))
    seeds, other = ["a-0", "a-1"], f"{runs}/limit=3"
    expected = {"preset levels.driver.steps_limit=5": seeds, "limit=3": ["limit=3"]}
    assert found(f"~/{runs.name}/") == found(f"{runs}/a-*", other, other) == expected
    assert found(f"n=5=~/{runs.name}/a-?", f"n=3={other}") == {"n=5": seeds, "n=3": ["limit=3"]}


def test_a_store_gives_the_logs_of_the_folder(s3_url):
    run = coach.train(unlearned(steps=200), store=f"{s3_url}/mon été/run-0/").run
    ((stored,),) = (group.runs for group in find_groups([f"lr=1={s3_url}/mon été/run-*/"]))
    local = read_run(str(run))
    assert stored.settings == local.settings and len(stored.tables["episodes.csv"]["steps"])
    np.testing.assert_equal(stored.tables, local.tables)


def test_the_page_in_a_browser(runs, launch):
    baseline("other", "100,1,0.5,0.5\n300,2,0.75,0.75\n")
    command = launch("report", f"{HOSTILE}=other", runs, "--rollouts", 1, "--json").ends_with(0)
    assert command.json["groups"][0]["mean_return"]["iqm"] == 0.75
    with chromium() as page:
        page.get(Path(command.json["report"]).as_uri())

        def select(selector):
            return page.find_elements("css selector", selector)

        assert [cell.text for cell in select("#scores tbody th")][::2] == [HOSTILE, "limit=3"]
        titles = ["By steps", "By wall time", "Level: navigator", "Level: driver"]
        assert [title.text for title in select("h3")] == titles
        settings = [row.text for row in select("#settings tbody tr")]
        assert settings == ["seed 0, 1 0", "levels.driver.steps_limit 5 3"]
        (rollout,) = select("img")
        assert rollout.get_property("naturalWidth") > 100
        film = base64.b64decode(rollout.get_attribute("src").partition(",")[2])
        lines = [select(f'[id="group-{group}-line"] path')[0] for group in (0, 1)]
        assert [line.is_displayed() for line in lines] == [True, True]
        select("#show-0")[0].click()
        assert [line.is_displayed() for line in lines] == [False, True]
        assert page.execute_script("return performance.getEntriesByType('resource')") == []
        assert page.get_log("browser") == []
    film = Image.open(io.BytesIO(film))
    driver = np.abs(np.array(film.convert("RGB"))[40:] - np.array([156, 54, 181])).sum(2) < 60
    assert 1 < film.n_frames <= 100 and driver.sum() > 10


@pytest.mark.parametrize(
    ("kind", "mark"), [("png", b"PNG"), ("PDF", b"%PDF"), ("svg", b"$\\frac$")]
)
def test_pictures(kind, mark):
    baseline("other", "100,,0.5,\n")
    assert main(["report", f"{HOSTILE}=other", "-o", f"r.{kind}"]) == 0
    picture = Path(f"r.{kind}").read_bytes()
    assert mark in picture and b"<img" not in picture


def test_a_run_without_rows_or_checkpoint_still_has_a_page(runs, capfd):
    Path("new").mkdir()
    shutil.copy(runs / "a-0/config.json", "new")
    Path("new/evaluations.csv").write_text(HEADER)
    assert main(["report", "new", "--json"]) == 0
    assert json.loads(capfd.readouterr().out)["groups"][0]["mean_return"] is None
    assert "No rollout. There is no checkpoint" in Path("report.html").read_text()


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffsteps,mean_return\r\n1000,1.5\r\n2000,-2\r\n",
        "sep=;\nSteps; Mean_Return ;note\n2000;-2;a, b.\n1000;1,5;\n;;\n",
        'My baseline\r\r"mean_return"\t"steps"\r"1.5"\t"1E+03"\r-2\t2000.0',
    ],
)
def test_a_csv_that_a_spreadsheet_saved_again(text):
    table = read_table(text.encode(), "evaluations.csv")
    assert (table["steps"].tolist(), table["mean_return"].tolist()) == ([1000, 2000], [1.5, -2])


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (b"steps;mean_return\n10.000;1\n", "line 2: steps is '10.000'"),
        (b"steps;mean_return\n1;0,5\n2;1.234\n", "line 3: mean_return is '1.234'"),
        (b"steps\tmean_return\n1\t-1,200\n", "mean_return is '-1,200'"),
        (b"steps,mean_return\n1,0,5\n", "line 2: 3 cells"),
        (b"steps,success_rate\n1,95%\n", "'95%'"),
        (b"steps,success_rate\n1,95\n", "from 0 to 1"),
        (b"steps,mean_return\n,1\n", "steps is empty"),
        (b"steps,reward\n1,1\n", "none of the columns mean_return"),
        (b"", "no header"),
        (HEADER.encode("utf-16"), "Save it as CSV UTF-8"),
    ],
)
def test_an_ambiguous_csv_is_refused(data, said):
    with pytest.raises(coach.InputError, match=said):
        read_table(data, "evaluations.csv")


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["absent*"], "no run at 'absent*'"),
        (["other", "-o", "r.docx"], "ends in one of .html"),
        (["other", "-o", "other/evaluations.csv"], "name of a run's log"),
        (["other", "-o", "other/measures.csv"], "name of a run's log"),
        (["other", "-o", "other/evaluations.csv/r.csv"], "cannot be used"),
    ],
)
def test_bad_input_exits_2_and_changes_nothing(words, said, capfd):
    baseline("other", "1,1,1,1\n")
    assert main(["report", *words]) == 2 and said in capfd.readouterr().err
    assert [str(path) for path in Path().rglob("*")] == ["other", "other/evaluations.csv"]
    assert Path("other/evaluations.csv").read_text() == f"{HEADER}1,1,1,1\n"
