"""Lines through `ringctl send` and `ringctl recv`, from files to files, as a new user sends them."""

import filecmp
import time

from clusters import Cluster, Ringd
from hosts import Failure

SUBSCRIBING_S = 0.3


def all_send(row: str, size: int, lines: int, cluster: Cluster, _ms: int) -> dict[str, float]:
    """Each node sends that many lines. The time runs until the last has written them all."""
    assert isinstance(cluster, Ringd)
    total = lines * len(cluster.daemons)
    outputs = [cluster.directory / f"{host}.out" for host in cluster.daemons]
    senders, receivers = [], []
    for host, output in zip(cluster.daemons, outputs):
        source = cluster.directory / f"{host}.in"
        source.write_text("".join(f"{host} {line} ".ljust(size, "x") + "\n" for line in range(lines)))
        receivers.append(cluster.own(cluster.hosts.start(
            host, "sh", "-c", '"$@" >"$0"; echo "status $?"', str(output),
            *cluster.ctl(host, "recv", "--count", str(total)))))
        senders.append(cluster.own(cluster.hosts.prepare(
            host, "sh", "-c", '"$@" <"$0"; echo "status $?"', str(source),
            *cluster.ctl(host, "send"))))
    time.sleep(SUBSCRIBING_S)
    start = time.monotonic()
    for sender in senders:
        sender.tell("go")
    end = max(process.expect("^status 0$")[0] for process in senders + receivers)
    if outputs[0].stat().st_size != total * (size + 1) or not all(
            filecmp.cmp(outputs[0], output, shallow=False) for output in outputs[1:]):
        raise Failure("the nodes wrote different lines, or not all")
    return {row: total / (end - start)}
