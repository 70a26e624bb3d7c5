"""Prints a line for each TCP packet with data on the loopback of a test's private network: its two
ends, and any words in it that begin with "mark-"."""

import re
import socket
import struct

ETH_P_IP = 0x0800

with socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM) as tap:
    tap.bind(("lo", ETH_P_IP))
    print("ready", flush=True)
    while packet := tap.recv(1 << 17):
        segment = packet[4 * (packet[0] & 15) :]
        if packet[9] == socket.IPPROTO_TCP and (data := segment[4 * (segment[12] >> 4) :]):
            hosts = map(socket.inet_ntoa, (packet[12:16], packet[16:20]))
            ends = [
                f"{host}:{port}" for host, port in zip(hosts, struct.unpack("!HH", segment[:4]))
            ]
            print(*ends, *map(bytes.decode, re.findall(rb"mark-[a-z]+", data)), flush=True)
