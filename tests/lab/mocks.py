"""The one process that holds every mock, and the control socket through which tests reach them."""

import contextlib
import functools
import json
import os
import resource
import selectors
import socket
import subprocess
import threading

import dns.exception

from . import linux, net, pki, record, resolver, seal, services, web
from .sniffer import Sniffer

PEERS_FAULTS = OSError, dns.exception.DNSException

selector = selectors.DefaultSelector()


def in_thread(function, *args):
    def run():
        with contextlib.suppress(*PEERS_FAULTS):
            function(*args)
    threading.Thread(target=run, daemon=True).start()


def converse(service, client):
    try:
        service(client)
    finally:
        with record.lock:
            record.unheard.discard(client)
            client.close()


def accept(listener, service):
    client, peer = listener.accept()
    if listener.family != socket.AF_UNIX:
        record.note("tcp", client.getsockname(), source_address=peer[0], source_port=peer[1])
        if service not in (services.ssh, resolver.serve_tcp):
            record.unheard.add(client)
    in_thread(converse, service, client)


def receive(listener, service):
    """The service records the datagram, and returns a function that answers it."""
    in_thread(service(listener, *listener.recvfrom(65535)))


def listen(family, kind, address, service):
    listener = socket.socket(family, kind)
    listener.bind(address)
    listener.setblocking(False)
    if kind == socket.SOCK_STREAM:
        listener.listen(4096)
    action = accept if kind == socket.SOCK_STREAM else receive
    selector.register(listener, selectors.EVENT_READ, functools.partial(action, listener, service))


def listen_on(addresses, kind, table):
    for address in addresses:
        for port, service in table.items():
            listen(socket.AF_INET6 if ":" in address else socket.AF_INET, kind, (address, port),
                   service)


def dispatch():
    """Takes in what has arrived. Any thread may, so that a test never overtakes a record."""
    with record.lock:
        ready = selector.select(0)
        for key, _ in ready:
            with contextlib.suppress(*PEERS_FAULTS):
                key.data()
    return bool(ready)


def catch_up():
    for _ in range(1000):
        if not dispatch():
            return


class Control:
    """A request is one line of JSON: a method of this class, and its arguments."""

    def __init__(self, machine):
        self.machine = machine

    def __call__(self, client):
        with client.makefile("rb") as stream:
            method, arguments = json.loads(stream.readline())
        try:
            answer = {"value": getattr(self, method)(**arguments)}
        except Exception as error:
            answer = {"error": repr(error)}
        if isinstance(answer.get("value"), socket.socket):
            with answer["value"] as made:
                socket.send_fds(client, [b"{}"], [made.fileno()])
        else:
            client.sendall(json.dumps(answer).encode())

    def networks(self):
        return {"machine": self.machine, "host": seal.network_id("/proc/1/ns/net")}

    def seen(self, wanted):
        catch_up()
        return record.matching(wanted)

    def forget(self):
        self.seen({"kind": None})  # so that nothing from before is recorded afterwards
        record.events.clear()

    def release(self):
        web.released.set()

    def reset(self):
        web.released.set()
        web.released.clear()
        resolver.reset()
        self.forget()

    def dns(self, name, **entry):
        resolver.zone[name] = resolver.Entry(**entry)

    def certificate(self, name):
        return pki.certificate(name)

    def admin(self, command):
        done = subprocess.run(["nsenter", "--net=/proc/1/ns/net", *command], capture_output=True,
                              text=True, stdin=subprocess.DEVNULL)
        return done.returncode, done.stdout, done.stderr

    def open_socket(self, pid, arguments):
        linux.join_network(f"/proc/{pid}/ns/net")  # for this thread, which ends with the request
        return socket.socket(*arguments)

    def spawn(self, command, output):
        with open(output, "a") as log:
            process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log,
                                       start_new_session=True)
        in_thread(process.wait)
        return process.pid


def serve(machine, announce_ready):
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    threading.stack_size(512 << 10)
    pki.install_ca()
    pki.install_ssh()
    resolver.reset()
    seal.check(machine, "uplink")
    listen_on(["127.0.0.1", "::1", net.HOST4, net.HOST6], socket.SOCK_STREAM,
              {net.HOST_SERVICE: services.http})
    linux.join_network(net.INTERNET)
    seal.check(machine, "downlink")
    listen_on(net.MOCKED, socket.SOCK_STREAM, services.TCP)
    listen_on(net.MOCKED, socket.SOCK_DGRAM, services.UDP)
    sniffer = Sniffer("downlink")
    selector.register(sniffer.socket, selectors.EVENT_READ, sniffer.drain)
    listen(socket.AF_UNIX, socket.SOCK_STREAM, net.CONTROL, Control(machine))
    os.chmod(net.CONTROL, 0o600)
    announce_ready()
    while True:
        selector.select()
        dispatch()
