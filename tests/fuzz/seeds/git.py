"""Pairs of configurations, the host's and the workload's, with a NUL between them; indexes."""

import itertools
import struct

FILES = [
    '[core]\n\tbare = false\n\tpager = "less -R" ; mine\n',
    '\ufeff[remote "origin"]\r\n\turl = https://x:token@ok.test/a\r\n\tfetch = +a/*:b/*\r\n',
    '[remote.up] url = https://ok.test/a\n[branch "a\\"b"]\nremote = up\nrebase\n',
    '[submodule "a"]\nurl = git@ok.test:a\nupdate = !id\n[user]\nname = a\\\n\\tb\\',
    '[url "https://token@ok.test/"]\ninsteadOf = ok:\n[http]\nextraHeader = Authorization: x\n',
    "pick 1 subject\nexec id\n",
]


def seeds():
    for pair in itertools.product(FILES, repeat=2):
        yield "\0".join(pair).encode()
    for version, name in (2, b"a\0"), (4, b"\0a\0"):
        entries = b"DIRC" + struct.pack(">II60xH", version, 1, 1) + name
        yield entries + struct.pack(">4sIIII4sII40x", b"IEOT", 12, 1, 12, 1, b"EOIE", 24,
                                    len(entries))
