"""Pushes: plain, shallow, with options, with a certificate, and in SHA-256."""


def seeds():
    for size in 40, 64:
        old, new = "0" * size, "a" * size
        update, delete = f"{old} {new} refs/heads/a", f"{new} {old} refs/tags/b\n"
        for lines in ([None], [f"shallow {new}\n", f"{update}\0 side-band-64k", delete, None],
                      [f"{update}\0 report-status push-options", None, "submit", "a=b", None],
                      ["push-cert\0", "push-option a\n", "\n", delete, "-----BEGIN A-----\n",
                       "c2ln\n", "push-cert-end\n", None]):
            yield "".join(f"{len(line) + 4:04x}{line}" if line else "0000"
                          for line in lines).encode() + b"PACK"
