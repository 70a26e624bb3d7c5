"""Usage: peek.py SOCKET TEXT...

Prints each text that is anywhere in the memory that the daemon shares with a client; one of
hexadecimal digits also if its bytes are.
"""

import mmap
import os
import socket
import sys

from ask import connect, send

daemon = connect(sys.argv[1])
send(daemon, "attach", {})
fds = socket.recv_fds(daemon, 4096, 16)[1]
memories = [mmap.mmap(fd, 0, prot=mmap.PROT_READ) for fd in fds if os.fstat(fd).st_size > 0]
for text in sys.argv[2:]:
    forms = [text.encode()] + ([bytes.fromhex(text)] if text.isalnum() else [])
    if any(memory.find(form) >= 0 for memory in memories for form in forms):
        print(text)
