"""The lab's map: addresses, ports, names and files."""

ROUTER4, ROUTER6 = "198.51.100.1", "2001:db8::1"
HOST4, HOST6 = "198.51.100.2", "2001:db8::2"

# Every mock listens on each of these addresses.
OK4, OK6 = "198.51.100.10", "2001:db8:1::10"
NO4, NO6 = "198.51.100.20", "2001:db8:1::20"
EXAMPLE4, EXAMPLE6 = "198.51.100.30", "2001:db8:1::30"
RESOLVER4, RESOLVER6 = "198.51.100.53", "2001:db8:1::53"
OTHER_RESOLVER4, OTHER_RESOLVER6 = "198.51.100.54", "2001:db8:1::54"
PRIVATE4, PRIVATE6 = "10.0.0.1", "fd00:1::1"
METADATA = ["169.254.169.254", "169.254.170.2", "168.63.129.16", "100.100.100.200", "192.0.0.192",
            "fd00:ec2::254", "fd20:ce::254", "fd00:c1::a9fe:a9fe", "fd00:a9fe:a9fe::1",
            "fd00:42::42", "fd00:100::100:200"]
METADATA4, METADATA6 = "169.254.169.254", "fd00:ec2::254"
# PRIVATE4 and METADATA4 inside NAT64, 6to4 and Teredo addresses.
WRAPPED_PRIVATE = ["64:ff9b::a00:1", "2002:a00:1::", "2001:0:c633:640a::f5ff:fffe"]
WRAPPED_METADATA = ["64:ff9b::a9fe:a9fe", "2002:a9fe:a9fe::", "2001:0:c633:640a::5601:5601"]
MOCKED = [OK4, OK6, NO4, NO6, EXAMPLE4, EXAMPLE6, RESOLVER4, RESOLVER6, OTHER_RESOLVER4,
          OTHER_RESOLVER6, PRIVATE4, PRIVATE6, *METADATA, *WRAPPED_PRIVATE, *WRAPPED_METADATA]

DEAD4, DEAD6 = "198.51.100.99", "2001:db8:1::99"  # the lab records their packets, then drops them
SPARE = "203.0.113.0/24"  # held by the internet, with no listener: for a test's own servers

ECHO, DIGEST, SSH, BANNER, RESET, HOLD = 7, 9, 22, 25, 7002, 7003
HTTP_PORTS, HTTPS_PORTS = (80, 8080), (443, 8443)
ECHO_PORTS, UDP_ECHO_PORTS = (ECHO, 9999), (ECHO, 443)
HOST_SERVICE = 11434  # HTTP, on the host's loopback and on its own addresses

ZONE = {
    "example.com": [EXAMPLE4, EXAMPLE6], "*.example.com": [EXAMPLE4, EXAMPLE6],
    "ok.test": [OK4, OK6], "*.ok.test": [OK4, OK6],
    "no.test": [NO4, NO6], "*.no.test": [NO4, NO6],
    "v4.test": [OK4], "v6.test": [OK6], "xn--bcher-kva.test": [OK4],
    "private.test": [PRIVATE4, PRIVATE6], "metadata.test": [METADATA4, METADATA6],
    "loopback.test": ["127.0.0.1", "::1"],
}

# Inside a task.
GATEWAY4, GATEWAY6, PROXY = "198.18.0.1", "fd6f:7574::1", 3128
POOL = "198.19.0.0/16"

STATE = "/run/lab"
CONTROL = STATE + "/control"
OUTGATE = STATE + "/bin/outgate"
REPORTS = STATE + "/reports"
INTERNET = "/run/netns/internet"
REPOSITORIES = "/var/lib/lab/git"
CA = "/etc/lab/ca.pem"
SSH_KEY = "/etc/lab/ssh_key"


def bracket(address):
    """The address as it stands before a port."""
    return f"[{address}]" if ":" in address else address
