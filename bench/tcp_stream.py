"""One TCP stream. "receive ADDRESS" prints "ready" and later bytes a second; "send ADDRESS SECONDS"
sends to it."""

import socket
import sys
import time

PORT = 7479


def receive(address: str) -> None:
    listener = socket.create_server((address, PORT))
    print("ready", flush=True)
    stream, _ = listener.accept()
    start = time.monotonic()
    buffer = bytearray(1 << 20)
    total = 0
    while size := stream.recv_into(buffer):
        total += size
    print(total / (time.monotonic() - start))


def send(address: str, seconds: float) -> None:
    block = bytes(1 << 20)
    with socket.create_connection((address, PORT)) as stream:
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            stream.sendall(block)


if __name__ == "__main__":
    if sys.argv[1] == "receive":
        receive(sys.argv[2])
    else:
        send(sys.argv[2], float(sys.argv[3]))
