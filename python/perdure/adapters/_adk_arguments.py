"""An ADK tool's arguments as the tool will get them, which is what a rule must judge."""

import inspect
from contextlib import suppress
from typing import Any

from google.adk.tools.base_tool import BaseTool
from google.adk.tools.function_tool import FunctionTool
from pydantic import BaseModel

from .. import Json
from ._calls import as_json


def parsed_arguments(tool: BaseTool, args: dict[str, Any]) -> dict[str, Json]:
    try:
        parsed = _of_function(tool, args) if isinstance(tool, FunctionTool) else _of_agent(tool, args)
    except (TypeError, ValueError):  # The tool will refuse them in ADK's own words.
        parsed = args
    return dict(as_json(parsed))


def schema_of(tool: Any) -> Json:
    """What the model is told of the arguments, in JSON Schema or in Gemini's spelling of it."""
    with suppress(Exception):  # The tool still checks an edit when it runs.
        declared: Any = (FunctionTool(tool) if inspect.isroutine(tool) else tool)._get_declaration()
        given = declared.parameters_json_schema or declared.parameters.model_dump(exclude_none=True, by_alias=True)
        return as_json(given)
    return None


def _of_function(tool: FunctionTool, args: dict[str, Any]) -> dict[str, Any]:
    parsed, _ = tool._preprocess_args_with_validation(dict(args))
    parameters = inspect.signature(tool.func).parameters
    if any(each.kind is each.VAR_KEYWORD for each in parameters.values()):
        return parsed
    defaults = {name: each.default for name, each in parameters.items() if each.default is not each.empty}
    chosen = parameters.keys() - set(tool._ignore_params)
    return {name: value for name, value in (defaults | parsed).items() if name in chosen}


def _of_agent(tool: BaseTool, args: dict[str, Any]) -> object:
    schema = getattr(getattr(tool, "agent", None) or getattr(tool, "node", None), "input_schema", None)
    return schema.model_validate(args) if isinstance(schema, type) and issubclass(schema, BaseModel) else args
