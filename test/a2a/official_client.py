"""Talks to the agent at argv[1] with the official client, and prints what it saw as JSON."""

import asyncio
import json
import sys
import uuid

import httpx
from a2a.client import ClientConfig, create_client
from a2a.types import GetTaskRequest, Message, Part, Role, SendMessageRequest, TaskState


def saying(text, task_id=""):
    message = Message(message_id=str(uuid.uuid4()), role=Role.ROLE_USER, task_id=task_id, parts=[Part(text=text)])
    return SendMessageRequest(message=message)


async def main(url, key):
    async with httpx.AsyncClient(headers={"Authorization": f"Bearer {key}"}, trust_env=False, timeout=60) as http:
        streaming = await create_client(url, ClientConfig(httpx_client=http, streaming=True))
        blocking = await create_client(url, ClientConfig(httpx_client=http, streaming=False))
        events = [event async for event in streaming.send_message(saying("Hi"))]
        task_id = events[0].task.id
        states = [events[-1].status_update.status.state]
        for answer in ["Ada", "Leeds"]:
            states += [event.task.status.state async for event in blocking.send_message(saying(answer, task_id))]
        task = await blocking.get_task(GetTaskRequest(id=task_id))
        names = [TaskState.Name(state) for state in states]
        print(json.dumps({"states": names, "output": task.artifacts[0].parts[0].text}))


asyncio.run(main(*sys.argv[1:]))
