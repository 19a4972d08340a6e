import json


def seeds():
    spec = {
        "root": {"path": "rootfs"},
        "process": {"env": ["PATH=/bin", "TOKEN=old", "TOKEN", 'A=\\u0000"\u00e9'],
                    "rlimits": [{"soft": 2**63, "hard": 2**64 - 1}], "oomScoreAdj": -5},
        "linux": {"namespaces": [{"type": "pid"}, {"type": "network", "path": ""}]},
        "hooks": {"createRuntime": [{"path": "/other"}]},
        "mounts": [{"destination": "/etc//resolv.conf", "type": "bind", "source": "resolv"}]}
    yield json.dumps(spec).encode()
    for name in ("policy", "options"):
        spec["mounts"].append({"destination": f"/run/outgate/./{name}", "source": "/etc/hosts",
                               "options": ["rbind", "ro"]})
        yield json.dumps(spec).encode()
    yield b"\xef\xbb\xbf# a job\r\n--task build\r\n\n--label=why=a b"
    for line in ("--root /run --log l --log-format=json create -b dir --pid-file p box",
                 "-platform=ptrace run box --bundle=dir", "exec -p file -- box sh -p x",
                 "delete --force box", "kill box 9"):
        yield line.replace(" ", "\0").encode()
