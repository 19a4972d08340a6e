"""The lab's certificate authority and ssh keys, new in every lab."""

import datetime
import functools
import hashlib
import ipaddress
import ssl
import struct
import tempfile
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, ed25519
from cryptography.hazmat.primitives.serialization import (
    Encoding, NoEncryption, PrivateFormat, PublicFormat)

from . import net
from .files import replace

BUNDLE = Path("/etc/ssl/certs/ca-certificates.crt")
DAY = datetime.timedelta(days=1)
CA_KEY, LEAF_KEY = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))


def common_name(text):
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, text)])


def sign(subject, key, extensions, signer=CA_KEY, days=30):
    now = datetime.datetime.utcnow()
    builder = x509.CertificateBuilder(
        common_name("outgate lab CA"), common_name(subject), key.public_key(),
        x509.random_serial_number(), now - 2 * DAY, now + days * DAY)
    for extension in (*extensions, x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
                      x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key())):
        builder = builder.add_extension(
            extension, critical=isinstance(extension, (x509.BasicConstraints, x509.KeyUsage)))
    return builder.sign(signer, hashes.SHA256())


def certificate(name):
    """The PEM certificate and key for a name or address. Three first labels ask for a bad one."""
    flaw = name.split(".")[0]
    try:
        subject = x509.IPAddress(ipaddress.ip_address(name))
    except ValueError:
        subject = x509.DNSName("other.test" if flaw == "wrong-name" else name)
    leaf = sign("outgate lab server", LEAF_KEY,
                [x509.SubjectAlternativeName([subject]),
                 x509.ExtendedKeyUsage([x509.ExtendedKeyUsageOID.SERVER_AUTH])],
                signer=LEAF_KEY if flaw == "untrusted" else CA_KEY,
                days=-1 if flaw == "expired" else 30)
    key = LEAF_KEY.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    return (leaf.public_bytes(Encoding.PEM) + key).decode()


@functools.lru_cache(maxsize=256)
def server_context(name):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.set_alpn_protocols(["http/1.1"])
    with tempfile.NamedTemporaryFile("w", dir=net.STATE) as pem:
        print(certificate(name), file=pem, flush=True)
        context.load_cert_chain(pem.name)
    return context


def java_keystore(der):
    """A JKS file with one trusted certificate. keytool would double the lab's start-up time."""
    body = struct.pack(">IIIIH3sQH5sI", 0xfeedfeed, 2, 1, 2, 3, b"lab", 0, 5, b"X.509", len(der))
    salt = "changeit".encode("utf-16-be") + b"Mighty Aphrodite"
    return body + der + hashlib.sha1(salt + body + der).digest()


def install_ca():
    usage = x509.KeyUsage(False, False, False, False, False, True, True, False, False)
    ca = sign("outgate lab CA", CA_KEY, [x509.BasicConstraints(True, None), usage])
    replace(net.CA, ca.public_bytes(Encoding.PEM))
    replace(BUNDLE, BUNDLE.read_bytes() + ca.public_bytes(Encoding.PEM))
    replace("/etc/ssl/certs/java/cacerts", java_keystore(ca.public_bytes(Encoding.DER)))


def make_ssh_key(path):
    """Writes a private key and returns the public one."""
    key = ed25519.Ed25519PrivateKey.generate()
    replace(path, key.private_bytes(Encoding.PEM, PrivateFormat.OpenSSH, NoEncryption()), 0o600)
    return key.public_key().public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH).decode()


def install_ssh():
    replace("/etc/ssh/ssh_known_hosts", f"* {make_ssh_key('/etc/lab/ssh_host_key')}\n")
    replace("/etc/lab/authorized_keys", make_ssh_key(net.SSH_KEY) + "\n")
    replace("/etc/ssh/ssh_config", "BatchMode yes\nKexAlgorithms curve25519-sha256\n")
    replace("/etc/lab/sshd_config", "HostKey /etc/lab/ssh_host_key\nStrictModes no\n"
            "AuthorizedKeysFile /etc/lab/authorized_keys\nAllowUsers git\n")
