import json
import subprocess
import sys

import httpx
import pydantic
import pytest

from perdure import CallError
from perdure._errors import as_raised, describe, failure_of, revive
from perdure.adapters._numbers import exactly, restored


def replayed(error, message=None):
    described = json.loads(json.dumps(describe(error)))
    failure = revive(described)
    failure._raised = {"message": message or described["message"], "foreign": described["foreign"]}
    return as_raised(failure, None)


@pytest.mark.parametrize(
    "error", [KeyError("card"), ValueError(), FileNotFoundError(2, "gone"), subprocess.TimeoutExpired("ls", 1)]
)
def test_a_replayed_error_has_its_class_words_and_arguments(error):
    again = replayed(error)
    assert isinstance(again, type(error))
    assert (str(again), repr(again), again.args) == (str(error), repr(error), error.args)
    assert getattr(again, "errno", None) == getattr(error, "errno", None)


def test_a_status_is_kept_but_no_header_or_other_text():
    request = httpx.Request("GET", "http://127.0.0.1/", headers={"authorization": "hunter2"})
    error = httpx.HTTPStatusError("Busy", request=request, response=httpx.Response(503, headers={"a": "hunter2"}))
    error.customer = "hunter2"
    assert replayed(error).response.status_code == 503
    assert "hunter2" not in json.dumps(describe(error))


def test_text_that_was_taken_out_of_the_message_is_in_no_argument():
    assert "hunter2" not in repr(replayed(KeyError("hunter2"), "'[redacted]'"))


def test_the_live_error_is_not_used_once_its_message_has_been_redacted():
    error = ValueError("hunter2")
    failure = revive(describe(error))
    failure._raised = {"message": "[redacted]", "foreign": describe(error)["foreign"]}
    assert repr(as_raised(failure, error)) == "ValueError('[redacted]')"


def test_a_validation_error_comes_back_as_one():
    with pytest.raises(pydantic.ValidationError) as caught:
        pydantic.TypeAdapter(dict[str, int]).validate_python({"days": "many"})
    again = replayed(caught.value)
    assert type(again) is pydantic.ValidationError
    assert [(each["loc"], each["msg"]) for each in again.errors()] == [(("days",), caught.value.errors()[0]["msg"])]


def test_a_class_that_is_not_imported_gives_way_to_its_nearest_base():
    again = replayed(type("Zen", (LookupError,), {"__module__": "this"})("Flat"))
    assert isinstance(again, LookupError) and isinstance(again, CallError)
    assert repr(again) == "Zen('Flat')"
    assert "this" not in sys.modules


@pytest.mark.parametrize(
    ("module", "package"),
    [("langchain_openai", "langchain-openai"), ("google.adk", "google-adk"), ("cv2", "PACKAGE")],
)
def test_a_missing_package_names_its_install_command(module, package):
    message = failure_of(ModuleNotFoundError(f"No module named {module}", name=module))["message"]
    assert message.endswith(f"{sys.executable} -m pip install {package}")


def test_numbers_come_back_from_the_worker_as_they_were():
    value = {"id": 2**60 + 1, "prices": [5.0, 2.5, 5]}
    through_worker = exactly(value) | {"id": 1152921504606847000, "prices": [5, 2.5, 5]}
    assert repr(restored(through_worker)) == repr(value)
