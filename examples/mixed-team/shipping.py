"""An ordinary ADK agent, served over A2A by ADK itself. Run: python shipping.py [PORT]"""

import socket
import sys

import uvicorn
from google.adk import Agent
from google.adk.a2a.utils.agent_to_a2a import to_a2a


def quote(city: str) -> str:
    """Give the price of shipping one parcel to a city."""
    return "$9" if city == "Oslo" else "$15"


root_agent = Agent(name="shipping", model="gemini-2.5-flash", instruction="Quote shipping prices.", tools=[quote])

if __name__ == "__main__":
    listener = socket.create_server(("127.0.0.1", int(sys.argv[1]) if sys.argv[1:] else 8001))
    host, port = listener.getsockname()
    print(f"Serving on http://{host}:{port}.", flush=True)
    uvicorn.Server(uvicorn.Config(to_a2a(root_agent, host=host, port=port), log_level="warning")).run([listener])
