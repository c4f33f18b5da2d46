import pytest

from pytest_autovi import Baseline


def write_test(project, bias, name="test_price"):
    project.makepyfile(
        test_m=f"""
        from models import scored

        def {name}(assert_residuals_no_worse):
            assert_residuals_no_worse(scored({bias}))
        """
    )


@pytest.fixture(autouse=True)
def _no_stale_bytecode(monkeypatch):
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")


def test_only_an_update_writes_a_baseline(project, workers):
    path = project.path / "__autovi__/test_m/test_price.yaml"
    write_test(project, 0)
    run = project.runpytest("--autovi-warn-only")
    run.assert_outcomes(failed=1)
    run.stdout.fnmatch_lines(["*no baseline at __autovi__/test_m/test_price.yaml*--autovi-update*"])
    assert not path.exists()

    project.runpytest("--autovi-update", *workers).assert_outcomes(passed=1)
    project.runpytest().assert_outcomes(passed=1)
    first = path.read_text()
    write_test(project, 1)
    project.runpytest().assert_outcomes(failed=1)
    assert path.read_text() == first

    run = project.runpytest("--autovi-update", *workers)
    run.stdout.fnmatch_lines(
        [
            "Updated __autovi__/test_m/test_price.yaml",
            "  old: 600 rows, RMSE [01].*",
            "  new: 600 rows, RMSE 1.[34]*",
        ]
    )
    assert Baseline.load(path).metrics["bias"] > 0.8


def test_unused_baselines_are_listed_only_by_a_whole_run(project):
    write_test(project, 0, "test_old")
    project.runpytest("--autovi-update")
    write_test(project, 0, "test_new")
    project.runpytest("--autovi-update", "-k", "new").stdout.no_fnmatch_line("Unused*")
    project.runpytest("--autovi-update").stdout.fnmatch_lines(["Unused baseline*test_old.yaml"])
    assert (project.path / "__autovi__/test_m/test_old.yaml").exists()


def test_an_update_never_touches_a_drift_baseline(project):
    project.makepyfile(
        """
        from models import scored

        def test_same_file(assert_residuals_no_worse):
            assert_residuals_no_worse(scored(1), baseline="b.yaml")

        def test_drift(assert_no_drift):
            assert_no_drift(scored(1), baseline="b.yaml")
        """
    )
    Baseline.of(__import__("models").scored()).save(project.path / "b.yaml")
    before = (project.path / "b.yaml").read_text()
    run = project.runpytest("--autovi-update")
    run.assert_outcomes(passed=1, failed=1)
    run.stdout.fnmatch_lines(["ERROR: b.yaml was not updated: a drift check uses it*"])
    assert (project.path / "b.yaml").read_text() == before


def test_an_update_leaves_a_newer_file_alone(project):
    write_test(project, 0)
    path = project.path / "__autovi__/test_m/test_price.yaml"
    path.parent.mkdir(parents=True)
    path.write_text("format_version: 99\n")
    project.runpytest("--autovi-update").assert_outcomes(failed=1)
    assert path.read_text() == "format_version: 99\n"


SHARED = """
import pytest
from models import scored

def test_pr(assert_residuals_no_worse):
    assert_residuals_no_worse(scored(1), baseline="b.yaml")
"""
NIGHT = """
from models import scored

def test_night(assert_no_drift):
    assert_no_drift(scored(), baseline="b.yaml")
"""


@pytest.mark.parametrize(
    "partial",
    [["-k", "test_pr"], ["-k", "test_pr", "-n", "2"], ["test_pr.py"], ["--ignore=test_night.py"]],
)
def test_a_partial_run_keeps_a_file_that_a_drift_test_may_use(project, partial):
    project.makepyfile(test_pr=SHARED, test_night=NIGHT)
    Baseline.of(__import__("models").scored()).save(project.path / "b.yaml")
    before = (project.path / "b.yaml").read_text()
    run = project.runpytest("--autovi-update", *partial)
    assert run.ret == pytest.ExitCode.TESTS_FAILED
    run.stdout.fnmatch_lines(["ERROR: b.yaml was not updated: a test that didn't run*"])
    assert (project.path / "b.yaml").read_text() == before


def test_a_whole_run_replaces_a_named_file_and_then_a_partial_one_may(project):
    project.makepyfile(test_pr=SHARED, test_other="def test_other(): pass")
    Baseline.of(__import__("models").scored()).save(project.path / "b.yaml")
    project.runpytest("--autovi-update").stdout.fnmatch_lines(["Updated b.yaml"])
    project.makepyfile(test_pr=SHARED.replace("scored(1)", "scored(2)"))
    project.runpytest("--autovi-update", "test_pr.py").stdout.fnmatch_lines(["Updated b.yaml"])


def test_a_test_that_a_hook_left_out_keeps_its_baseline(project, workers):
    project.makepyfile(
        test_m="""
        from models import scored

        def test_a(assert_residuals_no_worse):
            assert_residuals_no_worse(scored())

        test_b = test_a
        """
    )
    project.runpytest("--autovi-update")
    project.makeconftest("def pytest_collection_modifyitems(items): del items[1]")
    run = project.runpytest("--autovi-update", *workers)
    run.assert_outcomes(passed=1)
    run.stdout.no_fnmatch_line("Unused*")


def test_baseline_names_are_distinct_without_case_and_free_of_xdist_groups(project):
    project.makepyfile(
        test_m="""
        import pytest
        from models import scored

        class TestGLM:
            @pytest.mark.xdist_group("slow")
            def test_it(self, assert_residuals_no_worse):
                assert_residuals_no_worse(scored())

        class TestGlm(TestGLM):
            pass
        """
    )
    project.runpytest("--autovi-update", "-n", "1", "--dist", "loadgroup")
    files = sorted(project.path.glob("__autovi__/test_m/*"))
    assert len({file.name.lower() for file in files}) == 2
    files[0].rename(files[0].with_name("TestGLM-test_it.yaml"))  # as release 0.1.0 named it
    project.runpytest().assert_outcomes(passed=2)


def test_an_update_shows_the_old_figures_beside_the_new(project):
    for bias in (0, 1):
        write_test(project, bias)
        project.runpytest("--autovi-update").assert_outcomes(passed=1)
    change = project.checks()[0]["result"]["change"]
    assert change["share"] > 0.3
