"""Test hosts in network namespaces, joined by a router that delays, drops and cuts off packets.

A host has its loopback and one tunnel device, whose other end this process holds. The router passes
packets only between its own hosts, so nothing leaves the machine. The hosts' TCP is the kernel's,
and meets lost packets as it would on a real link. This needs Linux, root and iproute2.
"""

import ctypes
import fcntl
import os
import random
import select
import signal
import socket
import struct
import subprocess
import threading
import time
from collections import Counter, deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

# From Linux's sched.h and if_tun.h.
CLONE_NEWNET = 0x40000000
TUNSETIFF = 0x400454CA
IFF_TUN = 0x0001
IFF_NO_PI = 0x1000
DESTINATION = slice(16, 20)  # of an IPv4 header
LARGEST_PACKET = 1500


class Host:
    """A network namespace with one address, and the processes in it."""

    def __init__(self, address):
        self.address = address
        self.cut_off_until = 0.0  # on the monotonic clock
        self._namespace = f"coach-{os.urandom(6).hex()}"
        self._path = f"/run/netns/{self._namespace}"
        subprocess.run(["ip", "netns", "add", self._namespace], check=True)
        self.tunnel = self.call(_open_tunnel)
        setup = f"""\
            link set lo up
            address add {address}/24 dev tun0
            link set tun0 mtu {LARGEST_PACKET} txqueuelen 10000 up
        """
        command = ["ip", "-netns", self._namespace, "-batch", "-"]
        subprocess.run(command, input=setup.strip(), text=True, check=True)

    def call(self, function):
        """Returns `function()`, called in a thread whose sockets are this host's."""

        def enter_and_call():
            with open(self._path) as namespace:
                if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), CLONE_NEWNET):
                    raise OSError(ctypes.get_errno(), f"Cannot enter {self._path}")
            return function()

        with ThreadPoolExecutor(1) as thread:
            return thread.submit(enter_and_call).result()

    def start(self, command, **options):
        """Starts a process on this host. The options are those of `subprocess.Popen`."""
        return subprocess.Popen(["nsenter", f"--net={self._path}", *command], **options)

    def kill_all(self):
        """Sends SIGKILL to every process on this host, and waits until they are gone."""
        while pids := subprocess.check_output(["ip", "netns", "pids", self._namespace]).split():
            for pid in pids:
                with suppress(ProcessLookupError):
                    os.kill(int(pid), signal.SIGKILL)
            time.sleep(0.1)

    def remove(self):
        """Ends the host's processes, and deletes its namespace."""
        self.kill_all()
        os.close(self.tunnel)
        subprocess.run(["ip", "netns", "delete", self._namespace], check=True)


def _open_tunnel():
    tunnel = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(tunnel, TUNSETIFF, struct.pack("16sH22x", b"tun0", IFF_TUN | IFF_NO_PI))
    return tunnel


class InFlight(NamedTuple):
    """A packet that the router holds back until it is due."""

    due: float
    receiver: Host
    packet: bytes


class Network:
    """A host for each of `names`, and the router between them.

    Attributes:
        hosts: By name.
        delay: Seconds that a packet takes from one host to another. A round trip takes twice that.
        loss: The share of packets that are dropped at random, in each direction.
        packets: How many were "delivered", "lost" at random, or "cut off" by a partition.
    """

    def __init__(self, names, seed):
        self.hosts = {name: Host(f"10.77.0.{number}") for number, name in enumerate(names, 1)}
        self.delay = 0.0
        self.loss = 0.0
        self.packets = Counter()
        self._rng = random.Random(seed)
        self._closed = threading.Event()
        self._router = threading.Thread(target=self._route, daemon=True)
        self._router.start()

    def partition(self, name, seconds):
        """Drops all packets to and from a host for the next `seconds`, and tells nobody."""
        self.hosts[name].cut_off_until = time.monotonic() + seconds

    def close(self):
        """Stops the router, and removes the hosts."""
        self._closed.set()
        self._router.join()
        for host in self.hosts.values():
            host.remove()

    def _route(self):
        by_tunnel = {host.tunnel: host for host in self.hosts.values()}
        by_address = {socket.inet_aton(host.address): host for host in self.hosts.values()}
        in_flight = deque()
        while not self._closed.is_set():
            wait = max(in_flight[0].due - time.monotonic(), 0) if in_flight else 0.2
            readable, _, _ = select.select(list(by_tunnel), [], [], wait)
            now = time.monotonic()
            for tunnel in readable:
                packet = os.read(tunnel, LARGEST_PACKET)
                is_ipv4 = packet[0] >> 4 == 4
                receiver = by_address.get(packet[DESTINATION])
                if not is_ipv4 or receiver is None:
                    continue
                if now < max(by_tunnel[tunnel].cut_off_until, receiver.cut_off_until):
                    self.packets["cut off"] += 1
                elif self._rng.random() < self.loss:
                    self.packets["lost"] += 1
                else:
                    in_flight.append(InFlight(now + self.delay, receiver, packet))
            while in_flight and in_flight[0].due <= now:
                arrived = in_flight.popleft()
                os.write(arrived.receiver.tunnel, arrived.packet)
                self.packets["delivered"] += 1
