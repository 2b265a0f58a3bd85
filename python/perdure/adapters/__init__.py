"""Each has `adapt(agent)`, which gives a function of the turn, and `tool_names(agent)`."""
