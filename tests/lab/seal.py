"""The proof that a lab has no way to the machine's network."""

import json
import os
import subprocess

# The kernel puts these in every new namespace once their modules are loaded. They stay down.
FALLBACK_TUNNELS = {"tunl0", "sit0", "gre0", "gretap0", "erspan0", "ip_vti0", "ip6_vti0",
                    "ip6tnl0", "ip6gre0"}


class Broken(Exception):
    pass


def network_id(path="/proc/thread-self/ns/net"):
    return os.stat(path).st_ino


def links():
    listing = subprocess.run(["ip", "-json", "-details", "link"], check=True, capture_output=True)
    return {link["ifname"]: link for link in json.loads(listing.stdout)
            if link["ifname"] not in FALLBACK_TUNNELS or "UP" in link["flags"]}


def check(machine, veth=None):
    """This namespace is not the machine's, and has no link but loopback and the lab's own veth."""
    if network_id() == machine:
        raise Broken("this is the machine's own network namespace")
    for name, link in links().items():
        if name != "lo" and (name, link.get("linkinfo", {}).get("info_kind")) != (veth, "veth"):
            raise Broken(f"the link {name} is not the lab's")
