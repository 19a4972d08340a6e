"""Records of several events, and logs: plain, gzipped, cut short and as Windows saves them."""

import gzip
import json

RECORDS = [
    dict(event="start", format=1, labels={"a": "b"}, command=["sh", "-c"], policy=["allow a.test"]),
    dict(event="dns", verdict="allow", host="ok.test", cnames=["a.test", "b.test"], audit=True),
    dict(event="connect", verdict="deny", reason="not_listed", port=443, count=2,
         last_time="2026-01-02T03:04:06+01:00"),
    dict(event="http", method="GET", path='/"\\\x1b[0m\u00e9\u202e\U0001f600'),
    dict(event="later", unknown=[{"a": [None, False, -1.5e30]}]),
    dict(event="end", totals={"sent": 2 ** 53}, exit=0, cause="exit"),
]


def seeds():
    common = dict(time="2026-01-02T03:04:05.678901Z", task="t", task_id="0123")
    lines = [json.dumps(dict(common, seq=seq, **record), separators=(",", ":"),
                        ensure_ascii=escaped).encode() + b"\n"
             for seq, record in enumerate(RECORDS) for escaped in (False, True)]
    log = b"".join(lines)
    packed = gzip.compress(log, mtime=0)
    yield from lines
    yield from (log, packed, packed * 2, packed[:-20], lines[0][:50] + lines[2] + lines[4][:-9])
    yield b"\xef\xbb\xbf" + log.replace(b"\n", b"\r\n")
