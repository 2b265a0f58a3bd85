"""The agent that the test names, newly built."""

import importlib
import os

agent = getattr(importlib.import_module(os.environ["SCENARIOS"]), os.environ["SCENARIO"])()
