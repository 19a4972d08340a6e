"""The mock recursive resolver, with a zone that tests program."""

import collections
import dataclasses
import struct
import threading
import time

import dns.exception
import dns.flags
import dns.message
import dns.rcode
import dns.rdatatype
import dns.rrset

from . import net, record


@dataclasses.dataclass
class Entry:
    addresses: list = ()
    records: dict = None     # of other types, such as {"SRV": ["0 0 80 ok.test."]}
    ttl: int = 60
    cname: str = None
    chase: bool = True       # False: answer with the CNAME alone
    rotate: bool = False     # one address an answer, the next one each time
    truncate: bool = False   # on UDP, only the TC bit
    rcode: str = "NOERROR"
    silent: bool = False
    lose: int = 0            # leave this many questions of each type unanswered
    delay: float = 0
    lie: str = None          # "id", "question": a forged reply comes first; "owner": a stray record
    only: str = None         # "A" or "AAAA": the faults above apply to this type alone
    last: str = None         # this type is answered only once another has been
    answered: threading.Event = dataclasses.field(default_factory=threading.Event)
    asked: collections.Counter = dataclasses.field(default_factory=collections.Counter)


zone = {}


def reset():
    zone.clear()
    zone.update({name: Entry(addresses) for name, addresses in net.ZONE.items()})


def find(name):
    labels = name.split(".")
    patterns = [name] + [".".join(["*"] + labels[n:]) for n in range(1, len(labels))]
    return next((zone[pattern] for pattern in patterns if pattern in zone), None)


def add(reply, name, ttl, kind, values):
    if values:
        reply.answer.append(dns.rrset.from_text_list(name + ".", ttl, "IN", kind, values))


def of_type(addresses, kind):
    return [address for address in addresses if kind == ("AAAA" if ":" in address else "A")]


def fill(reply, name, kind):
    chain = set()
    while (entry := find(name)) and entry.cname:
        if name in chain:
            return
        chain.add(name)
        add(reply, name, entry.ttl, "CNAME", [entry.cname + "."])
        if not entry.chase:
            return
        name = entry.cname
    if not entry:
        reply.set_rcode(dns.rcode.NXDOMAIN)
        return
    values = (entry.records or {"TXT": ['"lab"']}).get(kind) or of_type(entry.addresses, kind)
    if entry.rotate and values:
        values = [values[(entry.asked[kind] - 1) % len(values)]]
    add(reply, name, entry.ttl, kind, values)


def forge(query, name, kind, lie):
    """A reply that leads to no.test's address, and that no resolver may believe."""
    if lie == "question":
        query = dns.message.make_query("no.test", kind, id=query.id)
    reply = dns.message.make_response(query, recursion_available=True)
    reply.id ^= lie == "id"
    add(reply, name, 60, kind, of_type([net.NO4, net.NO6], kind))
    return reply


def hear(wire, local, peer, transport):
    """Records a question at once. Its replies are made as they are taken."""
    query = dns.message.from_wire(wire)
    if not query.question:
        raise dns.exception.FormError
    name = query.question[0].name.to_text(omit_final_dot=True).lower()
    kind = dns.rdatatype.to_text(query.question[0].rdtype)
    record.note("dns", local, name=name, type=kind, transport=transport, id=query.id,
                spelling=query.question[0].name.to_text(), source_port=peer[1])
    entry = find(name) or Entry()
    entry.asked[kind] += 1
    return replies(query, name, kind, transport, entry, entry.asked[kind])


def replies(query, name, kind, transport, entry, turn):
    faults = entry if entry.only in (None, kind) else Entry()
    if faults.silent or turn <= faults.lose:
        return
    time.sleep(faults.delay)
    if kind == entry.last:
        entry.answered.wait(60)
    reply = dns.message.make_response(query, recursion_available=True)
    if faults.lie == "owner":
        add(reply, "no.test", 60, kind, of_type([net.NO4, net.NO6], kind))
    elif faults.lie:
        yield forge(query, name, kind, faults.lie).to_wire()
    if faults.truncate and transport == "udp":
        reply.flags |= dns.flags.TC
    elif faults.rcode != "NOERROR":
        reply.set_rcode(dns.rcode.from_text(faults.rcode))
    else:
        fill(reply, name, kind)
    yield reply.to_wire(max_size=65535, want_shuffle=False)
    entry.answered.set()


def serve_udp(listener, wire, peer):
    answers = hear(wire, listener.getsockname(), peer, "udp")
    return lambda: [listener.sendto(reply, peer) for reply in answers]


def serve_tcp(client):
    with client.makefile("rb") as stream:
        while len(size := stream.read(2)) == 2:
            wire = stream.read(int.from_bytes(size, "big"))
            for reply in hear(wire, client.getsockname(), client.getpeername(), "tcp"):
                client.sendall(struct.pack(">H", len(reply)) + reply)
