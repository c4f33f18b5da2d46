import pytest

THREE_OUTCOMES = """
from models import model

def test_good(assert_residuals_ok):
    assert assert_residuals_ok(model()).passed

def test_bad(assert_residuals_ok):
    assert_residuals_ok(model(1), name="price")

def test_tiny(assert_residuals_ok):
    assert_residuals_ok(model(n=4))
"""


def test_three_outcomes_with_a_table_a_json_file_and_no_traceback_of_ours(project, workers):
    project.makepyfile(test_m=THREE_OUTCOMES)
    run = project.runpytest(*workers)
    run.assert_outcomes(passed=1, failed=2)
    run.stdout.fnmatch_lines(
        [
            "E *ResidualsNotOk: Residuals are not consistent*",
            "E * strong  non-linearity  against area *",
            "E *Plots: autovi-results/test_m-test_bad--price.png",
        ]
    )
    run.stdout.fnmatch_lines(["E *CannotCheck: Too few rows*"])
    run.stdout.fnmatch_lines(
        [
            "*autovi: 1 failed, 1 could not check, 1 passed*",
            "failed * test_m.py::test_bad [[]price] * 0.01 *strong non-linearity against area",
        ]
    )
    run.stdout.no_fnmatch_line("*pytest_autovi/*")
    assert [check["verdict"] for check in project.checks()] == [
        "failed",
        "could not check",
        "passed",
    ]
    assert [path.name for path in project.path.glob("autovi-results/*.png")] == [
        "test_m-test_bad--price.png"
    ]


def test_warn_only_lets_a_failure_through_but_not_a_check_that_did_not_run(project):
    project.makepyfile(test_m=THREE_OUTCOMES)
    run = project.runpytest("--autovi-warn-only", "-W", "error")
    run.assert_outcomes(passed=2, failed=1)
    run.stdout.fnmatch_lines(
        [
            "Warn-only, would have failed: test_m.py::test_bad*",
            "*non-linearity*",
            "FAILED *test_tiny*",
        ]
    )


def test_a_failure_is_an_assertion_error_that_carries_its_result(project):
    project.makepyfile(
        """
        import pickle, pytest
        from models import model
        from pytest_autovi import CannotCheck

        def test_it(assert_residuals_ok):
            with pytest.raises(AssertionError) as caught:
                assert_residuals_ok(model(1))
            assert pickle.loads(pickle.dumps(caught.value)).result.view == "area"
            assert not issubclass(CannotCheck, AssertionError)
            with pytest.raises(CannotCheck, match="Did you mean 'alpha'"):
                assert_residuals_ok(model(), alhpa=0.1)
        """
    )
    run = project.runpytest()
    run.assert_outcomes(passed=1)
    run.stdout.fnmatch_lines(["*autovi: 1 failed (expected), 1 could not check (expected)*"])


@pytest.mark.parametrize("strongest", range(6))
def test_the_nearest_setting_wins(project, strongest):
    ini, flag, module, marker, argument = (strongest > k for k in range(5))
    project.makeini("[pytest]\n" + "autovi_alpha = 0.01" * ini)
    project.makepyfile(
        f"""
        import pytest
        from models import model
        pytestmark = pytest.mark.autovi({"alpha=0.03" * module})

        @pytest.mark.autovi({"alpha=0.04" * marker})
        def test_it(assert_residuals_ok):
            assert_residuals_ok(model(), {"alpha=0.06" * argument})
        """
    )
    project.runpytest("--strict-markers", *["--autovi-alpha=0.02"] * flag)
    assert project.checks()[0]["result"]["alpha"] == [0.05, 0.01, 0.02, 0.03, 0.04, 0.06][strongest]


@pytest.mark.parametrize("table", ["tool.pytest.ini_options", "tool.pytest"])
def test_pyproject_may_hold_numbers_and_lists(project, table):
    if table == "tool.pytest" and pytest.version_tuple < (9,):
        pytest.skip("native TOML came with pytest 9")
    project.makepyprojecttoml(
        f"[{table}]\nautovi_alpha = 0.01\nautovi_suite_size = 2\n"
        'autovi_allow = ["non-normality"]\nautovi_dir = "out"'
    )
    project.makepyfile(test_m=THREE_OUTCOMES)
    project.runpytest("-k", "good")
    result = project.checks("out")[0]["result"]
    assert (result["alpha"], result["notes"]) == (0.005, ["Allowed: non-normality."])


@pytest.mark.parametrize(
    "flag", ["--autovi-alpha=5%", "--autovi-allow=skew", "--autovi-suite-size=0"]
)
def test_a_wrong_flag_is_a_usage_error(project, flag):
    assert project.runpytest(flag).ret == pytest.ExitCode.USAGE_ERROR


def test_a_suite_shares_alpha_and_may_not_outgrow_its_size(project, workers):
    project.makepyfile(
        """
        import pytest
        from models import model

        @pytest.mark.parametrize("k", range(3))
        def test_it(assert_residuals_ok, k):
            assert assert_residuals_ok(model()).alpha == 0.025
        """
    )
    run = project.runpytest("--autovi-suite-size=2", *workers)
    run.assert_outcomes(passed=3)
    assert run.ret == pytest.ExitCode.TESTS_FAILED
    run.stdout.fnmatch_lines(["ERROR: This run made 3 checks, but autovi_suite_size = 2*"])


def test_a_borderline_failure_among_many_checks_names_the_setting(project):
    project.makepyfile(
        """
        import numpy as np, pytest
        from pytest_autovi import from_predictions

        @pytest.mark.parametrize("seed", range(20))
        def test_it(assert_residuals_ok, seed):
            x, noise = np.random.default_rng(seed).normal(size=(2, 60))
            assert_residuals_ok(from_predictions(x + noise, x, family="normal"), alpha=0.3)
        """
    )
    run = project.runpytest("--autovi-plots=none")
    run.stdout.fnmatch_lines(["*Of 20 checks*up to 6 would fail by chance*autovi_suite_size = 20."])


def test_an_unrelated_run_imports_prints_and_writes_nothing(pytester, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    pytester.makepyfile(
        test_other="""
        import sys

        def test_other():
            assert "pytest_autovi.plugin" in sys.modules
            assert not {"numpy", "yaml", "click", "ai_edge_litert"} & set(sys.modules)
        """
    )
    run = pytester.runpytest_subprocess("-q", "-p", "autovi", "--junitxml=j.xml")
    run.assert_outcomes(passed=1)
    run.stdout.no_fnmatch_line("*autovi*")
    assert not (pytester.path / "autovi-results").exists()
