import json
from types import SimpleNamespace

from langgraph.graph import START, MessagesState, StateGraph

from perdure.adapters._checkpoints import LogSaver

CONFIG = {"configurable": {"thread_id": "s"}}


def graph_on(log, number):
    def record(value):
        log.append((number, json.loads(json.dumps(value))))

    saver = LogSaver(SimpleNamespace(session_id="s", number=number, records=list(log), record=record))
    builder = StateGraph(MessagesState).add_node("echo", lambda _: {"messages": [("ai", "Heard.")]})
    return builder.add_edge(START, "echo").compile(saver)


def test_a_new_saver_has_what_the_last_recorded_and_a_message_is_not_stored_again_each_turn():
    log = []
    copies = []
    for number in range(1, 6):
        state = graph_on(log, number).invoke({"messages": [("user", f"Line {number}.")]}, CONFIG, durability="sync")
        copies.append(json.dumps(log).count("Line 1."))
    assert len(state["messages"]) == 10
    assert graph_on(log, 6).get_state(CONFIG).values == state
    assert len(set(copies)) == 1
