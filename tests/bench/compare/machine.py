"""Where and how a run was made."""

import os
import platform
import re
from pathlib import Path

from .rig import WORK, call, kibibytes

PROGRAMS = {"outgate": "outgate --version", "HAProxy": "haproxy -v", "nginx": "nginx -v",
            "Squid": "squid -v", "dnsmasq": "dnsmasq -v", "bubblewrap": "bwrap --version",
            "CNI bridge": "/usr/lib/cni/bridge"}


def version(command):
    found = re.search(r"\d+(\.\d+)+", call("sh", "-c", f"{command} 2>&1 | head -n 1"))
    return found and found[0]


def describe(rig):
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.M)
    return {
        "processor": model[1] if model else platform.machine(),
        "cores": len(os.sched_getaffinity(0)),
        "memory_gib": round(kibibytes("/proc/meminfo", "MemTotal") / 2**20),
        "kernel": platform.release().split("-")[0],
        "system": platform.freedesktop_os_release()["PRETTY_NAME"],
        "load_average": os.getloadavg()[0],
        "log_file_system": call("findmnt", "--noheadings", "--output=FSTYPE", WORK).split()[0],
        "link": rig.link,
        "pinned": rig.load_cpus != rig.contender_cpus,
        "rounds": rig.options.rounds,
        "turn_seconds": rig.options.seconds,
        "versions": {name: version(command) for name, command in PROGRAMS.items()},
    }
