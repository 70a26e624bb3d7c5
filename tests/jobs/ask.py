"""Usage: ask.py SOCKET NAME FIELDS [NAME FIELDS]...

Makes local requests on one connection, and prints each answer. In FIELDS, which is JSON, NUMBER
stands for the last job number that it has taken.
"""

import json
import socket
import struct
import sys
from typing import Any


def connect(path: str) -> socket.socket:
    daemon = socket.socket(socket.AF_UNIX)
    daemon.connect(path)
    daemon.settimeout(30)
    return daemon


def send(daemon: socket.socket, name: str, fields: dict[str, Any]) -> None:
    op, _, verb = name.partition(" ")
    body = json.dumps({"version": 1, "id": 1, "op": op, "verb": verb, **fields}).encode()
    daemon.sendall(struct.pack("<I", len(body)) + body)


def ask(daemon: socket.socket, name: str, fields: dict[str, Any]) -> Any:
    send(daemon, name, fields)
    stream = daemon.makefile("rb")
    return json.loads(stream.read(struct.unpack("<I", stream.read(4))[0]))


if __name__ == "__main__":
    connection, number = connect(sys.argv[1]), 0
    for name, text in zip(sys.argv[2::2], sys.argv[3::2]):
        fields = json.loads(text.replace("NUMBER", str(number)))
        if "value" in fields:
            fields["value"] = json.dumps(fields["value"])
        answer = ask(connection, name, fields)
        number = answer.get("number", number)
        print(json.dumps(answer))
