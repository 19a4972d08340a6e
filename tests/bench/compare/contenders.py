"""Each contender, as a context that yields a way to the origin.

Every one has a single worker, checks the name against an allowlist, and logs to a file.
"""

import contextlib
import dataclasses
import itertools
import json
import os
import shlex
import signal

from lab import client, net

from .rig import (CLIENTS, DOMAIN, FRONT, HTTPS_PORT, NAME, ORIGIN, TUNNEL_PORT, Failure, call,
                  running, serving, set_tcp)

SECRET = "bench_4f1c9a7e02d86b35c1e7f90a4d2b6e83a5c0"
NGINX_ALONE = "daemon off; master_process off; pid @/pid;"
NGINX_PATHS = "".join(f"{kind}_temp_path @/{kind};"
                      for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
PORTS = itertools.count(4000)  # no two peers ever share one


@dataclasses.dataclass
class Way:
    address: str
    port: int
    pids: list
    namespace: str = CLIENTS
    proxy: bool = False
    options: tuple = ()  # for the load
    answer: str = ORIGIN  # DNS answers lie in its /16
    tunnel_lines: int = 1  # in the log, for each tunnel
    records: int = 0  # the least that the log must hold by now


def check_log(way, log):
    with open(log, "rb") as file:
        lines = sum(block.count(b"\n") for block in iter(lambda: file.read(1 << 20), b""))
    log.unlink()
    if lines < way.records:
        raise Failure(f"its log has {lines} lines, of {way.records}")


@contextlib.contextmanager
def kernel(rig):
    yield Way(ORIGIN, TUNNEL_PORT, [])


def create_command(log, *options):
    return ["outgate", "create", "--resolver", ORIGIN, "--log", log,
            *(options or ["--allow", f"*.{DOMAIN}"])]


def outgate_processes():
    return {pid: parent for pid, (parent, name) in client.processes().items()
            if name.startswith("outgate")}


@contextlib.contextmanager
def attached(rig, pid):
    """Runs the profiler, if there is one, on the process."""
    if not rig.options.attach:
        yield
        return
    with running([*shlex.split(rig.options.attach), "-p", pid], rig.options.out / "attach.txt",
                 signal.SIGINT):
        yield


@contextlib.contextmanager
def outgate(rig, via="sni", naming=True, port=HTTPS_PORT):
    """`via` is sni, connect, dns, inspect or secret. A task names no program without its ident."""
    log, others = rig.folder() / "log", outgate_processes()
    inspected = via in ("inspect", "secret")
    rule = ["--allow", f"{NAME}:{port} methods=GET paths=/*"] * inspected
    if via == "secret":
        log.with_name("token").write_text(SECRET)
        log.with_name("policy").write_text(f"secret TOKEN {NAME}:{HTTPS_PORT}")
        rule += ["--policy", log.with_name("policy"), f"--secret=TOKEN=@{log.with_name('token')}"]
    task = json.loads(call(*create_command(log, *rule)))
    try:
        family = {pid: parent for pid, parent in outgate_processes().items() if pid not in others}
        children = {client.processes()[pid][1]: pid for pid in family if family[pid] in family}
        ident = children.pop("outgate-ident", None)
        gateway, = (pid for name, pid in children.items() if name != "outgate-dialler")
        if not naming:
            os.kill(ident, signal.SIGKILL)
            del family[ident]
        rig.pin(family)
        set_tcp(task["netns"])
        way = Way(net.GATEWAY4, 53, list(family), task["netns"], answer=net.POOL.split("/")[0],
                  tunnel_lines=2)
        if via == "connect":
            way.port, way.proxy = net.PROXY, True
        elif via != "dns":
            way.address = call(*rig.load_command(way, "questions", "--most=1",
                                                 way.answer)).split()[0]
            way.port = port if inspected else TUNNEL_PORT
        if via == "secret":
            way.options = (f"--token={task['env']['TOKEN']}",)
        with attached(rig, gateway):
            yield way
    finally:
        call("outgate", "stop", task["task"])
    client.wait_for(lambda: not family.keys() & outgate_processes().keys(), "the task to end")
    check_log(way, log)


@contextlib.contextmanager
def peer(rig, command, configuration, port=None, protocol="tcp", log="log", stop=signal.SIGTERM):
    """`@` stands for the peer's folder, and LISTEN for its address and port."""
    folder, port = rig.folder(), port or next(PORTS)
    (folder / "conf").write_text(
        configuration.replace("LISTEN", f"{FRONT}:{port}").replace("@", str(folder)))
    with serving(command.replace("@", str(folder)).split(), folder / "output", port, protocol,
                 stop=stop) as process:
        way = Way(FRONT, port, [process.pid])
        rig.pin(way.pids)
        yield way
    check_log(way, folder / log)


def haproxy_configuration(listen, connections, bulk=False):
    return f"""
global
    nbthread 1
    maxconn {connections}
    maxpipes 64
    tune.pipesize 1048576
    log stdout format raw local0
defaults
    mode tcp
    log global
    option tcplog
    option tcp-smart-connect
    {"option splice-request" if bulk else ""}
    {"option splice-response" if bulk else ""}
    timeout connect 20s
    timeout client 10m
    timeout server 10m
listen tunnels
    bind {listen}
    tcp-request inspect-delay 20s
    tcp-request content accept if {{ req.ssl_sni -i -m end .{DOMAIN} }}
    tcp-request content reject
    server origin {ORIGIN}:{TUNNEL_PORT}
"""


def haproxy(rig, bulk=False):
    return peer(rig, "haproxy -db -f @/conf", haproxy_configuration("LISTEN", 9000, bulk),
                log="output", stop=signal.SIGUSR1)


def nginx_with(rig, modules, section):
    return peer(rig, "nginx -e stderr -c @/conf", f"""
{modules}
{NGINX_ALONE}
events {{ worker_connections 19000; multi_accept on; }}
{section}
""")


def nginx_origin(folder, port, pem, server, listen="ssl"):
    """Returns the command for a server with these directives, in which @ is the folder."""
    (folder / "conf").write_text(f"""
{NGINX_ALONE}
events {{}}
http {{
    {NGINX_PATHS}
    access_log off;
    server {{
        listen {port} {listen};
        ssl_protocols TLSv1.3;
        ssl_certificate {pem};
        ssl_certificate_key {pem};
        {server}
    }}
}}""".replace("@", str(folder)))
    return ["nginx", "-e", "stderr", "-c", folder / "conf"]


def nginx(rig, bulk=False):
    return nginx_with(rig, "load_module /usr/lib/nginx/modules/ngx_stream_module.so;", f"""
stream {{
    log_format flows '$time_iso8601 $remote_addr $ssl_preread_server_name $upstream_addr '
                     '$status $bytes_sent $bytes_received $session_time';
    access_log @/log flows buffer=64k flush=1s;
    upstream origin {{ server {ORIGIN}:{TUNNEL_PORT}; }}
    map $ssl_preread_server_name $allowed {{ hostnames; *.{DOMAIN} origin; }}
    server {{
        listen LISTEN backlog=4096;
        ssl_preread on;
        proxy_buffer_size {"1m" if bulk else "16k"};
        proxy_pass $allowed;
    }}
}}""")


def nginx_inspecting(rig, secret=False, listen="ssl", module="proxy", port=HTTPS_PORT):
    """With the module grpc, it speaks HTTP/2 to the origin."""
    swap = f'proxy_set_header Authorization "Bearer {SECRET}";' * secret
    return nginx_with(rig, "", f"""
http {{
    {NGINX_PATHS}
    access_log @/log combined buffer=64k flush=1s;
    keepalive_requests 100000000;
    upstream origin {{
        server {ORIGIN}:{port};
        keepalive 64;
        keepalive_requests 100000000;
    }}
    server {{
        listen LISTEN {listen};
        server_name {NAME};
        ssl_protocols TLSv1.3;
        ssl_certificate {rig.pem};
        ssl_certificate_key {rig.pem};
        location / {{
            limit_except GET {{ deny all; }}
            {module}_pass {"https" if module == "proxy" else "grpcs"}://origin;
            {swap}
            proxy_http_version 1.1;
            proxy_set_header Connection "";
            {module}_set_header Host $host;
            {module}_ssl_protocols TLSv1.3;
            {module}_ssl_server_name on;
            {module}_ssl_name {NAME};
            {module}_ssl_verify on;
            {module}_ssl_trusted_certificate {net.CA};
        }}
    }}
}}""")


@contextlib.contextmanager
def squid(rig):
    with peer(rig, "squid -N -f @/conf", f"""
http_port LISTEN
acl allowed dstdomain -n .{DOMAIN}
acl tls port {TUNNEL_PORT}
http_access allow CONNECT allowed tls
http_access deny all
dns_nameservers {ORIGIN}
cache deny all
cache_mem 0
client_db off
pinger_enable off
max_filedescriptors 19000
access_log stdio:@/log buffer-size=64KB
buffered_logs on
cache_log @/output
netdb_filename none
pid_filename none
shutdown_lifetime 0 seconds
visible_hostname lab
""", stop=signal.SIGINT) as way:
        way.proxy = True
        yield way


def dnsmasq(rig):
    return peer(rig, "dnsmasq --keep-in-foreground --conf-file=@/conf", f"""
listen-address={FRONT}
bind-interfaces
no-resolv
no-hosts
pid-file=
server=/{DOMAIN}/{ORIGIN}
cache-size=10000
log-queries
log-facility=@/log
""", 53, "udp")
