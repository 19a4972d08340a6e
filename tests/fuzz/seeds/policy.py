"""Each kind of statement, alone and together, with questions for the judge after a NUL."""

STATEMENTS = """\
ok.test # accept: shadowed for a reason
*.ok.test
.no.test
allow *
allow ok.test:22,8000-8100 as=tcp
allow db.ok.test:* private as=tls
allow 10.0.0.0/8:80
allow [2001:db8::]/32:443 as=http
allow host.outgate.internal:11434
allow api.ok.test methods=GET,HEAD paths=/a/*,/b
allow chat.ok.test inspect websocket upload=1.5MiB
deny a.no.test
deny 10.0.0.1:80
use python
secret TOKEN api.ok.test header=Authorization
limit upload 50MB
limit idle 1h30m
expect deny a.no.test:443
https://B\u00fccher.test./""".splitlines()

QUESTIONS = """\0ok.test GET /
OK.test.:22 GET /
api.ok.test GET /a/b
api.ok.test POST /a/%2e%2e;/b
a.no.test GET /
db.ok.test:5432 GET /
10.0.0.2:80 GET /
[2001:db8::1] GET /
[64:ff9b::a9fe:a9fe]:80 GET /
host.outgate.internal:11434 GET /
"""


def seeds():
    for text in [*STATEMENTS, "\n".join(STATEMENTS), "\ufeff" + ",\r\n".join(STATEMENTS[1:3])]:
        yield (text + QUESTIONS).encode()
