"""What a worker starts as its interpreter. It hands its pipes to a fork of the nursery, and lasts as long."""

import json
import os
import socket
import sys

with socket.socket(socket.AF_UNIX) as nursery:
    nursery.connect(sys.argv[1])
    socket.send_fds(nursery, [b"\n"], [0, 1, 2])
    nursery.sendall(json.dumps({"argv": sys.argv, "env": dict(os.environ), "cwd": os.path.realpath(".")}).encode())
    nursery.sendall(b"\n")
    nursery.recv(1)
