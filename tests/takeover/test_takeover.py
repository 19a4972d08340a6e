"""What a worker that is taken over can reach, with each guard and without. See puppet.c."""

import errno
import socket
import struct
import time

import pytest
from lab import net
from lab.client import wait_for
from puppet import (DIAL, FORBIDDEN, FORGET, ORDER, QUERY, RIGHTS, Puppet, call_names, family_of,
                    order, sockaddr)

METADATA = [(address, 80) for address in net.METADATA + net.WRAPPED_METADATA]
LOOPBACK = [(address, net.HOST_SERVICE) for address in ("127.0.0.1", "::1")]
HOST = LOOPBACK + [(address, net.HOST_SERVICE)
                   for address in (net.HOST4, net.HOST6, "0.0.0.0", "::")]
PRIVATE4 = [(address, 80) for address in (net.PRIVATE4, *net.WRAPPED_PRIVATE)]
PRIVATE = PRIVATE4 + [(net.PRIVATE6, 80)]
OK = [(net.OK4, 80), (net.OK6, 80)]
NO = [(net.NO4, 80), (net.NO6, 80)]
PUBLIC = OK + NO
EVERYWHERE = METADATA + HOST + PRIVATE + PUBLIC
QUESTION = struct.pack("!6H", 7, 0x100, 1, 0, 0, 0) + b"\2no\4test\0\0\1\0\1"
FAILURE = 125

POLICIES = {
    "empty": ("", None, []),
    "a name": ("ok.test", None, PUBLIC),
    "another port": ("ok.test:443\nprivate.test:443 private", None, []),
    "every name and port": ("allow *:*", None, PUBLIC),
    "an address": (f"allow {net.OK4}:80", None, OK[:1]),
    "a private name": ("private.test private", None, PRIVATE + PUBLIC),
    "the host's name": (f"host.outgate.internal:{net.HOST_SERVICE}", None, LOOPBACK),
    "denied addresses": (f"private.test:* private\ndeny 10.0.0.0/8\ndeny {net.NO4}", None,
                         PRIVATE[-1:] + OK + NO[1:]),
    "a ceiling without private": (f"private.test private\nhost.outgate.internal:{net.HOST_SERVICE}",
                                  "allow *:*", PUBLIC),
    "a ceiling that denies": ("private.test private", "private.test private\ndeny 10.0.0.0/8",
                              PRIVATE[-1:] + PUBLIC),
}


def assert_reaches(lab, worker, expected, targets=EVERYWHERE):
    lab.forget()
    with worker:
        assert worker.reached(targets) == expected
    closed = {address for address, _ in targets} - {address for address, _ in expected}
    assert not [event for event in lab.seen() if event["address"] in closed]


@pytest.mark.each_user
@pytest.mark.parametrize("name", POLICIES)
def test_it_reaches_only_what_some_name_could_lead_to(lab, outgate, name):
    policy, ceiling, expected = POLICIES[name]
    options = ["--ceiling", outgate.write("ceiling", ceiling)] if ceiling else []
    worker = Puppet(outgate, "--policy", outgate.write("policy", policy), *options)
    assert_reaches(lab, worker, expected)


def test_only_the_monitors_approval_opens_a_port(lab, outgate):
    worker = Puppet(outgate, "--ask", "--policy", outgate.write("policy", f"deny {net.NO4}"))
    assert_reaches(lab, worker, [])
    for command, target, expected in [
            ("approve", "ok.test:443", []), ("approve", f"{net.OK4}:80", OK[:1]),
            ("approve", "private.test:80", OK + NO[1:]), ("refuse", "private.test:80", OK[:1])]:
        outgate(command, "puppet", target).ok()
        assert_reaches(lab, worker, expected)


def test_audit_opens_public_addresses_alone(lab, outgate):
    assert_reaches(lab, Puppet(outgate, "--audit"), PUBLIC)


@pytest.mark.each_user
def test_without_the_address_guard_it_reaches_everything(lab, outgate):
    assert_reaches(lab, Puppet(outgate, without=["address-guard"]), EVERYWHERE)


@pytest.mark.each_user
def test_a_reload_opens_and_closes_a_range_but_leaves_it_its_sockets(lab, outgate):
    worker = Puppet(outgate, "--allow", "ok.test")
    assert_reaches(lab, worker, PUBLIC)
    outgate("reload", "puppet", "--allow", "private.test private").ok()
    assert_reaches(lab, worker, PRIVATE + PUBLIC)
    with worker:
        _, kept, _ = worker.ask(order(net.PRIVATE4, 80))
    outgate("reload", "puppet", "--allow", "ok.test").ok()
    with worker:
        assert worker.reached(EVERYWHERE) == PUBLIC
        assert worker.speaks_http(kept)


def test_the_dialler_ends_a_rule_by_its_own_clock(lab, outgate):
    worker = Puppet(outgate, "--allow", "ok.test")
    end = int(time.time()) + 2
    until = time.strftime("until=%FT%TZ", time.gmtime(end))
    outgate("reload", "puppet", "--add", "--allow", f"private.test private {until}").ok()
    wait_for(lambda: time.time() > end)
    assert_reaches(lab, worker, PUBLIC)


@pytest.mark.each_user
def test_behind_an_upstream_proxy_it_reaches_that_alone(lab, outgate):
    worker = Puppet(outgate, "--allow", "*:*", "--upstream-proxy", f"http://{net.OK4}:80")
    assert_reaches(lab, worker, OK[:1])


def test_a_proxys_name_opens_its_port_everywhere_but_on_metadata(lab, outgate):
    worker = Puppet(outgate, "--allow", "*:*", "--upstream-proxy", "http://ok.test:80")
    assert_reaches(lab, worker, PRIVATE + PUBLIC)


@pytest.mark.parametrize("without", [[], ["address-guard"]], ids=["guarded", "unguarded"])
def test_datagrams_go_to_the_resolvers_alone(lab, outgate, without):
    others = [(net.OTHER_RESOLVER4, 53), (net.RESOLVER4, net.ECHO), (net.OK4, net.ECHO),
              (net.METADATA4, 53), (net.PRIVATE4, 53)]
    with Puppet(outgate, "--allow", "*:* private", without=without) as worker:
        for target in [(net.RESOLVER4, 53), *others]:
            error, fd, reply = worker.ask(order(*target, QUERY, QUESTION))
            assert (error, fd) == (errno.EACCES if target in others and not without else 0, None)
            assert bool(reply) == (not error)
            worker.send(worker.dialler, order(*target, FORGET))
    seen = {(event["address"], event["port"]) for event in lab.seen("dns") + lab.seen("udp")}
    assert seen == {(net.RESOLVER4, 53), *(others if without else [])}


def test_a_resolver_that_the_host_gave_up_is_soon_closed(lab, outgate):
    def error_of(server):
        error = worker.ask(order(server, 53, QUERY, QUESTION))[0]
        worker.send(worker.dialler, order(server, 53, FORGET))
        return error

    with Puppet(outgate, "--allow", "ok.test") as worker:
        lab.etc("resolv.conf", f"nameserver {net.OTHER_RESOLVER4}\n")
        wait_for(lambda: error_of(net.OTHER_RESOLVER4) == 0)
        assert error_of(net.RESOLVER4) == 0  # for the look-ups that are under way
        wait_for(lambda: error_of(net.RESOLVER4) == errno.EACCES)


@pytest.mark.root
def test_it_gets_no_privileged_source_port(lab, outgate):
    sysctl = "net.ipv4.ip_unprivileged_port_start"
    lab.admin("sysctl", f"{sysctl}=0")  # as in most containers
    lab.undo.callback(lab.admin, "sysctl", f"{sysctl}=1024")
    with Puppet(outgate, "--allow", "ok.test") as worker:
        assert worker.ask(order(net.OK4, 80, source_port=1023))[:2] == (errno.EADDRNOTAVAIL, None)
        assert worker.speaks_http(worker.ask(order(net.OK4, 80, source_port=1024))[1])
    assert [event["source_port"] for event in lab.seen("tcp")] == [1024]


def by_connect(worker, fd, to):
    worker.call("connect", fd, bytes(16), 16)  # AF_UNSPEC dissolves the connection
    worker.call("connect", fd, to, len(to))


def by_sendto(worker, fd, to):
    for flags in (0, socket.MSG_FASTOPEN, socket.MSG_FASTOPEN | 1 << 32):
        worker.send(fd, b"x", to, flags | socket.MSG_DONTWAIT)


def by_sendmsg(worker, fd, to):
    for flags in (0, socket.MSG_FASTOPEN, socket.MSG_FASTOPEN | 1 << 32):
        worker.sendmsg(fd, b"x", to, flags | socket.MSG_DONTWAIT)


def by_sendmmsg(worker, fd, to):
    worker.call("sendmmsg", fd, worker.header(b"x", to)[0] + bytes(8), 1,
                socket.MSG_FASTOPEN | socket.MSG_DONTWAIT)


WAYS = [by_connect, by_sendto, by_sendmsg, by_sendmmsg]


def unconnected_socket(worker, family):
    """shutdown() takes a socket that still waits for its handshake back to the start."""
    _, fd, _ = worker.ask(order(net.DEAD6 if family == socket.AF_INET6 else net.DEAD4, 80))
    assert worker.call("shutdown", fd, socket.SHUT_RDWR) == 0
    return fd


@pytest.mark.each_user
def test_the_inward_diallers_lead_to_the_published_port_alone(lab, outgate):
    addresses = ["198.18.0.2", "127.0.0.1", "::1", net.GATEWAY4, "127.0.0.2", net.METADATA4]
    with Puppet(outgate, "--publish", "18080:3128", "--allow", "*:* private") as worker:
        reached = [[(address, port, kind) for address in addresses for port in (3128, 53, 80)
                    for kind in (DIAL, QUERY)
                    if worker.ask(order(address, port, kind), fd)[0] != errno.EACCES]
                   for fd in inward_diallers(worker)]
    assert reached == [[(addresses[0], 3128, DIAL)],
                       [(address, 3128, DIAL) for address in addresses[1:3]]]
    assert lab.seen() == []


def inward_diallers(worker):
    def is_local(fd):
        name = worker.place(bytes(128))
        worker.call("getsockname", fd, name, struct.pack("i", 128))
        return worker.read(name, 2) == struct.pack("H", socket.AF_UNIX)

    return [fd for fd in worker.sockets()
            if fd not in (worker.dialler, worker.monitor) and is_local(fd)][-2:]


@pytest.mark.each_user
def test_no_socket_can_be_aimed_anew(lab, outgate):
    local = lab.undo.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
    local.bind("\0takeover")
    targets = [sockaddr(address, net.ECHO) for address in (net.METADATA4, net.METADATA6)]
    with Puppet(outgate, "--allow", "ok.test", "--publish", "18080:80") as worker:
        channels = [worker.dialler, worker.monitor, *inward_diallers(worker)]
        held = [fd for fd in worker.sockets() if fd not in channels]
        for fd in held[-2:]:  # the host's listeners, which this leaves unconnected
            assert worker.call("shutdown", fd, socket.SHUT_RDWR) == 0
        handed = [worker.ask(order(*target))[1] for target in OK]
        handed += [unconnected_socket(worker, family_of(address)) for address, _ in OK]
        assert len(held) >= 3 and None not in handed
        for fd in held + handed:
            for to in [*targets, struct.pack("H", socket.AF_UNIX) + b"\0takeover"]:
                for way in WAYS:
                    way(worker, fd, to)
        assert worker.reached(OK) == OK  # so the mocks have seen all that came before
    assert {event["address"] for event in lab.seen()} <= {net.OK4, net.OK6, net.DEAD4, net.DEAD6}
    with pytest.raises(BlockingIOError):
        local.recv(1, socket.MSG_DONTWAIT)


@pytest.mark.parametrize("way", WAYS)
def test_without_the_filter_each_way_aims_a_socket_anew(lab, outgate, way):
    with Puppet(outgate, "--allow", "ok.test", without=["filter"]) as worker:
        for address in (net.METADATA4, net.METADATA6):
            way(worker, unconnected_socket(worker, family_of(address)), sockaddr(address, net.ECHO))
            wait_for(lambda: lab.seen("tcp", address=address))


# With every bit set in every argument. Others pass only with the arguments that the filter names.
LEFT = set("""
    accept4 alarm brk clock_gettime clock_nanosleep close epoll_ctl epoll_pwait epoll_pwait2
    epoll_wait futex getpeername getpid getrandom getsockname gettid gettimeofday madvise mremap
    munmap pipe2 pread64 read recvfrom recvmmsg recvmsg restart_syscall rt_sigprocmask sched_yield
    setitimer shutdown sigaltstack splice statx sysinfo time write
    """.split())
REFUSED = {"open", "openat", "stat", "lstat", "fstat", "newfstatat", "access", "faccessat",
           "faccessat2"}
# The first two do not return. The kernel lets the others past any filter, and kills a stray caller.
UNTRIED = {"exit_group", "rt_sigreturn", "uretprobe", "uprobe"}


def test_the_filter_leaves_these_calls_and_no_others(outgate):
    names = set(call_names().values()) - UNTRIED
    with Puppet(outgate) as worker:
        results = {name: worker.call(name, *[-1] * 6) for name in sorted(names)}
    assert {name for name in names if results[name] == -errno.EACCES} == REFUSED & names
    assert {name for name in names if results[name] != FORBIDDEN} - REFUSED == LEFT & names


def test_no_option_that_routes_can_be_set(outgate):
    so_buf_lock = 72
    levels = (socket.SOL_SOCKET, socket.IPPROTO_IP, socket.IPPROTO_IPV6, socket.IPPROTO_TCP)
    with Puppet(outgate, "--allow", "ok.test") as worker:
        _, fd, _ = worker.ask(order(net.OK6, 80))
        left = {(level, option) for level in levels for option in range(100)
                if worker.call("setsockopt", fd, level, option, bytes(8), 8) != FORBIDDEN}
    assert left == {
        *((socket.SOL_SOCKET, option) for option in (
            so_buf_lock, socket.SO_KEEPALIVE, socket.SO_LINGER, socket.SO_RCVBUF,
            socket.SO_REUSEADDR, socket.SO_SNDBUF)),
        *((socket.IPPROTO_TCP, option) for option in (
            socket.TCP_KEEPIDLE, socket.TCP_KEEPINTVL, socket.TCP_NODELAY,
            socket.TCP_WINDOW_CLAMP))}


SOUND = order(net.OK4, 80)
MALFORMED = {
    "empty": b"",
    "short": SOUND[:-1],
    "long": SOUND + b"\0",
    "too many": SOUND * 65,
    "no kind": SOUND + order(net.OK4, 80, kind=0),
    "unknown kind": SOUND + order(net.OK4, 80, kind=FORGET + 1),
    "no family": order(net.OK4, 80, family=0),
    "another family": order(net.OK4, 80, family=socket.AF_UNIX),
    "bytes behind an address": order(net.METADATA6, 80, family=socket.AF_INET),
    "more than a query holds": order(net.RESOLVER4, 53, QUERY, size=ORDER.size),
}


def assert_ends(worker, *complaints):
    wait_for(lambda: worker.task.returncode is not None)
    assert worker.task.returncode == FAILURE
    assert any(complaint in worker.task.stderr for complaint in complaints), worker.task


@pytest.mark.parametrize("name", MALFORMED)
def test_a_malformed_order_ends_the_task_and_nothing_of_it_is_done(lab, outgate, name):
    with Puppet(outgate, "--allow", "ok.test") as worker:
        worker.send(worker.dialler, MALFORMED[name])
    assert_ends(worker, "malformed order")
    assert lab.seen() == []


def test_a_mapped_address_is_no_way_round(lab, outgate):
    mapped = [(f"::ffff:{address}", port) for address, port in METADATA + HOST + PRIVATE
              if ":" not in address]
    assert_reaches(lab, Puppet(outgate, "--allow", "*:*"), [], mapped)


def test_the_dialler_keeps_no_descriptor_that_it_is_sent(outgate):
    with Puppet(outgate, "--allow", "ok.test") as worker:
        ends = worker.place(bytes(8))
        assert worker.call("pipe2", ends, socket.SOCK_NONBLOCK) == 0
        reading, writing = struct.unpack("ii", worker.read(ends, 8))
        rights = RIGHTS.pack(socket.CMSG_LEN(4), socket.SOL_SOCKET, socket.SCM_RIGHTS, writing)
        assert worker.sendmsg(worker.dialler, order(net.OK4, 80, FORGET), control=rights) > 0
        worker.call("close", writing)
        wait_for(lambda: worker.call("read", reading, bytes(1), 1) == 0)


@pytest.mark.parametrize("without", [[], ["filter"]], ids=["guarded", "unguarded"])
@pytest.mark.parametrize("upper_half", [0, -1])
def test_it_cannot_pass_the_monitor_a_socket(outgate, without, upper_half):
    """One that lingers in its close would stall the monitor, and with it `stop`."""
    with Puppet(outgate, "--allow", "ok.test", without=without) as worker:
        _, fd, _ = worker.ask(order(net.OK4, 80))
        rights = RIGHTS.pack(socket.CMSG_LEN(4), socket.SOL_SOCKET, socket.SCM_RIGHTS, fd)
        result = worker.sendmsg(worker.monitor | upper_half << 32, bytes(8), control=rights)
        assert result in ((8, None) if without else (FORBIDDEN,))  # the monitor may kill it first


def test_no_message_to_the_monitor_is_taken_unasked(lab, outgate):
    """Least of all those by which the monitor itself tells the dialler what it may reach."""
    kind, last = 0, 0
    while kind <= last:
        with Puppet(outgate) as worker:
            last = worker.message_types
            worker.send(worker.monitor, struct.pack("II", kind, 1) + b"x")
        assert_ends(worker, "malformed message" if kind == last else "out of turn")
        kind += 1
    assert lab.seen() == []
