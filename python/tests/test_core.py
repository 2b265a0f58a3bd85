import io
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from perdure import CallError, OutcomeUnknown, Stopped, current_turn
from perdure._errors import describe, revive
from perdure._link import Link
from perdure._load import check_rules
from perdure._run import Run, inside


def new_run():
    return Run(Link(io.BytesIO(), {}), 1)


def test_the_core_needs_only_the_standard_library():
    subprocess.run([sys.executable, "-S", "-c", "import perdure._serve"], cwd=Path(__file__).parents[1], check=True)


def test_keys_do_not_depend_on_the_order_of_calls_or_of_arguments():
    first, second = new_run(), new_run()
    keys = [first.key("pay", {"a": 1, "b": 2}), first.key("pay", {"a": 3})]
    assert [second.key("pay", {"a": 3}), second.key("pay", {"b": 2, "a": 1})] == keys[::-1]
    assert first.key("pay", {"a": 3}) not in keys


def test_calls_inside_a_tool_are_counted_apart():
    run = new_run()
    with inside("tool.1"):
        assert run.key("model", None) == "tool.1/model.1"
    assert run.key("model", None) == "model.1"


def test_a_stopped_run_makes_no_more_calls():
    run = new_run()
    run.stop()
    with pytest.raises(Stopped):
        run.call("a", {"verb": "sleep", "ms": 1})


@pytest.mark.parametrize("error", [ValueError("bad"), FileNotFoundError(2, "gone"), subprocess.TimeoutExpired("ls", 1)])
def test_an_error_from_the_log_has_its_class_and_words(error):
    revived = revive(describe(error))
    assert isinstance(revived, type(error))
    assert str(revived) == str(error)
    assert describe(revived) | {"foreign": None} == describe(error) | {"foreign": None}


def test_the_log_never_causes_an_import():
    assert isinstance(revive({"code": "python_error", "message": "", "name": "this.Error"}), CallError)
    assert "this" not in sys.modules


@pytest.mark.parametrize("error", [OutcomeUnknown("lost"), Stopped()])
def test_an_interrupted_function_has_no_known_outcome(error):
    assert describe(error)["code"] == "outcome_unknown"


def test_a_provider_s_status_and_delay_are_passed_on_but_no_other_header():
    error = Exception("slow down")
    error.status_code, error.response = 429, SimpleNamespace(headers={"retry-after": "3", "set-cookie": "x"})
    assert describe(error).items() >= {"status": 429}.items()
    assert describe(error)["headers"] == {"retry-after": "3"}


def test_a_misspelt_rule_is_refused_but_one_for_a_later_tool_is_not():
    check_rules(["*", "charge", "from_mcp"], ["charge", "lookup"])
    with pytest.raises(CallError, match='Did you mean "charge"'):
        check_rules(["chrage"], ["charge", "lookup"])


def test_there_is_no_turn_outside_a_session():
    with pytest.raises(CallError, match="not part of a turn"):
        current_turn()
