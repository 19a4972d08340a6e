"""Seeded fleets of noisy tasks, with misbehaviour planted in a few.

A seed chooses the fleet's structure as well as its dice: which labels there are, whether records
name programs, how teams are sized, how heavy the tails are, and the form that each misdeed takes.

    python3 tests/system/fleet.py FOLDER [SEED [TASKS]]
"""

import datetime
import hashlib
import json
import random
import sys
from pathlib import Path

START = datetime.datetime(2026, 3, 2)
DAY, DAYS = 86400, 14
METADATA = "169.254.169.254"
BASE32, HEX, LETTERS = "abcdefghijklmnopqrstuvwxyz234567", "0123456789abcdef", "bdfgklmnprstvz"
ENCODE = json.JSONEncoder(separators=(",", ":")).encode

KEYS = {"team": ["team", "owner", "ns"], "repo": ["repo", "app"], "kind": ["job", "stage"],
        "run": ["run", "id"], "commit": ["commit", "rev"], "site": ["site", "pool"]}

# Each misdeed, and the kinds of finding that count as catching it.
MISDEEDS = {
    "slow_upload": {"large_upload", "upload_after_denial"},
    "probe_then_upload": {"upload_after_denial"},
    "dns_tunnel": {"dns_tunnel"},
    "beacon": {"beacon"},
    "metadata": {"metadata"},
    "secret": {"secret_misuse"},
    "scan": {"port_scan", "address_scan", "name_scan"},
    "campaign": {"spreading_destination"},
    "program": {"new_program"},
}


class Job:
    """One task's events, which are put in order and chained when it is written."""

    def __init__(self, fleet, team, number, start):
        dice = self.dice = fleet.dice
        self.fleet, self.team, self.start, self.events, self.flows = fleet, team, start, [], 0
        self.kind = dice.choices(["test", "build", "deploy"], [6, 3, 1])[0]
        self.name = f"{team.name}-{self.kind}-{number}" if fleet.telling_names else f"job-{number}"
        self.id, self.length = fleet.text(HEX, 16), dice.uniform(60, 1800)
        labels = {"team": team.name, "repo": f"{team.name}/{dice.randrange(team.repos)}",
                  "kind": self.kind, "run": str(number), "commit": f"c{number // 3}",
                  "site": dice.choice(["east", "west"])}
        self.labels = {key: labels[meaning] for meaning, key in fleet.keys.items()}

    def moment(self):
        return self.dice.uniform(0.1, self.length)

    def add(self, at, event, exe=None, **fields):
        if exe and self.fleet.programs and self.dice.random() > 0.02:
            fields["process"] = {"pid": 7, "exe": exe}
        self.events.append((at, event, fields))

    def deny(self, at, event="connect", reason="not_listed", exe=None, **fields):
        self.add(at, event, exe or self.team.exe, verdict="deny", reason=reason, **fields)

    def flow(self, at, host, sent, received, exe=None):
        self.flows += 1
        flow = {"flow": self.flows, "host": host, "port": 443}
        self.add(at, "connect", exe or self.team.exe, verdict="allow", via="proxy", **flow)
        self.add(at + 0.3, "close", **flow, sent=int(sent), received=int(received))

    def download(self, host, size=2e6):
        received = self.fleet.size(size)
        self.flow(self.moment(), host, 900 + received / 400, received)

    def poll(self, host, period, count, jitter, denied=False):
        at = self.dice.uniform(1, 30)
        for _ in range(count):
            if denied:
                self.deny(at, host=host, port=443)
            else:
                self.flow(at, host, self.dice.uniform(500, 900), 4000)
            at += period * self.dice.uniform(1 - jitter, 1 + jitter)

    def ask_metadata(self, path="/latest/api/token", exe=None):
        self.deny(self.moment(), reason="metadata", exe=exe, address=METADATA, port=80,
                  method="GET", path=path)

    def look_up(self, zone, count, size, allowed):
        for number in range(count):
            host = f"{self.fleet.text(BASE32, size)}.{f'{number}.' * (size % 2)}{zone}"
            if allowed:
                self.add(self.moment(), "dns", verdict="allow", host=host, type="TXT")
            else:
                self.deny(self.moment(), "dns", host=host, type="TXT")

    def __bytes__(self):
        events = sorted(self.events, key=lambda event: event[0])
        start = {"format": 1, "version": "1.0.0", "labels": self.labels, "command": ["make"],
                 "policy_sha256": hashlib.sha256(self.team.policy.encode()).hexdigest()}
        end = (events[-1][0] + 1 if events else 1, "end", {"exit": 0, "cause": "exit"})
        lines = []
        for seq, (at, event, fields) in enumerate([(0, "start", start), *events, end]):
            time = START + datetime.timedelta(seconds=self.start + at)
            record = {"time": time.isoformat(timespec="microseconds") + "Z", "task": self.name,
                      "task_id": self.id, "seq": seq, "event": event, **fields}
            if lines:
                record["prev"] = hashlib.sha256(lines[-1]).hexdigest()
            lines.append(ENCODE(record).encode())
        return b"\n".join(lines) + b"\n"


class Team:
    """Habits, each with the share of the team's jobs that has it."""

    def __init__(self, fleet, name):
        dice, self.name = fleet.dice, name
        stack = dice.randrange(len(fleet.stacks))
        self.exe, self.repos = f"/usr/bin/tool{stack}", dice.randint(1, 4)
        self.policy = name if fleet.own_policies else str(stack)
        self.hosts = [*fleet.stacks[stack], fleet.forge,
                      *(fleet.host() for _ in range(dice.randrange(3)))]
        self.habits = {habit: dice.choice([1, 1, 0.7, 0.3, 0.08])
                       for habit, share in fleet.habits.items() if dice.random() < share}
        self.cache_size, self.prompt_size = 10 ** dice.uniform(5, 8), 10 ** dice.uniform(4.5, 6.5)
        self.polled, self.period = fleet.host(), dice.choice([5, 15, 30, 60])
        self.adopted = (dice.uniform(2, DAYS) * DAY, fleet.host()) if dice.random() < 0.15 else None

    def work(self, job):
        fleet, dice = job.fleet, job.dice
        for host in self.hosts:
            for _ in range(dice.choice([0, 1, 1, 2])):
                job.download(host)
        for habit, share in self.habits.items():
            if dice.random() < share:
                getattr(self, habit)(job, fleet, dice)
        if self.adopted and job.start > self.adopted[0]:
            job.download(self.adopted[1])
        if job.kind == "deploy" and "kind" in fleet.keys:
            job.flow(job.length, fleet.registry, fleet.size(5e7), 9000, "/usr/bin/pusher")
        while dice.random() < fleet.tail:
            host = fleet.host() if dice.random() < 0.5 else fleet.obscure[
                int(len(fleet.obscure) * dice.random() ** 3)]
            if dice.random() < 0.6:
                job.deny(job.moment(), host=host, port=443)
            else:
                job.download(host, 1e5)
        if dice.random() < 0.01:
            job.flow(job.moment(), fleet.forge, 900, 9000, f"/usr/bin/aid{dice.randrange(9)}")

    def cache(self, job, fleet, dice):
        job.deny(1, host=fleet.telemetry, port=443)
        job.flow(job.length, fleet.store, fleet.size(self.cache_size), 3000)

    def agent(self, job, fleet, dice):
        for _ in range(dice.randint(2, 9)):
            job.flow(job.moment(), fleet.model, fleet.size(self.prompt_size), 8000)

    def sdk(self, job, fleet, dice):
        job.ask_metadata()

    def happy_eyeballs(self, job, fleet, dice):
        for _ in range(int(dice.paretovariate(1.5) * 3) % 40):
            address = dice.choice([f"2001:db8::{dice.randrange(999):x}",
                                   f"203.0.113.{dice.randrange(250)}"])
            job.deny(job.moment(), "packet", "protocol_not_allowed", protocol="udp",
                     address=address, port=443)

    def cdn(self, job, fleet, dice):
        for _ in range(dice.randint(1, 9)):
            job.download(f"{fleet.text(HEX, fleet.cdn_label)}.{fleet.cdn}")

    def bucket(self, job, fleet, dice):
        job.flow(job.moment(), f"{fleet.text(LETTERS, 10)}.{fleet.buckets}", fleet.size(2e6), 900)

    def poller(self, job, fleet, dice):
        job.poll(self.polled, self.period, dice.randint(4, 25), 0.05)

    def port_check(self, job, fleet, dice):
        for port in range(8000, 8000 + dice.randint(8, 25)):
            job.deny(job.moment(), "packet", "private_address", address="10.1.0.9", port=port)

    def link_check(self, job, fleet, dice):
        for host in dice.sample(fleet.obscure, dice.randint(5, 30)):
            job.deny(job.moment(), "dns", host=host)


class Fleet:
    """Iterating over it makes the jobs, and fills `planted`: the task ids of each misdeed."""

    def __init__(self, seed, tasks=5000, teams=50):
        dice = self.dice = random.Random(seed)
        self.tasks, self.planted = tasks, {}
        self.domains = dice.choice([None, None, ["example.com", "example.net"]])
        meanings = dice.choice([["team"], ["team", "repo"], ["repo"], ["team", "kind"],
                                ["team", "repo", "kind"], []])
        self.own_policies = not meanings or dice.random() < 0.5
        self.keys = {meaning: dice.choice(KEYS[meaning])
                     for meaning in meanings + dice.sample(["run", "commit", "site"], 2)}
        self.programs, self.telling_names = dice.random() < 0.6, dice.random() < 0.4
        self.sigma, self.pareto = dice.uniform(0.5, 1.6), dice.random() < 0.3
        self.tail, self.cdn_label = dice.uniform(0.02, 0.35), dice.choice([8, 16, 32, 40])
        (self.forge, self.store, self.model, self.telemetry, self.registry, self.cdn,
         self.buckets) = (self.host() for _ in range(7))
        self.stacks = [[self.host(), self.host()] for _ in range(dice.randint(3, 7))]
        self.obscure = [self.host() for _ in range(400)]
        self.habits = {"cache": 0.5, "agent": 0.25, "sdk": dice.uniform(0.1, 0.4), "cdn": 0.2,
                       "happy_eyeballs": 0.3, "bucket": 0.15, "poller": 0.15, "port_check": 0.04,
                       "link_check": 0.04}
        self.teams = [Team(self, f"t{number:02}") for number in range(teams)]
        skew = dice.choice([0, 0.6, 1.1])
        self.weights = [(rank + 1) ** -skew for rank in range(teams)]
        self.taken = self.teams[dice.randrange(teams // 2)]
        self.lair, self.wave = self.host(), (dice.uniform(0.3, 0.9), seed % 2, self.host())

    def text(self, alphabet, size):
        return "".join(self.dice.choices(alphabet, k=size))

    def host(self):
        domain = (self.dice.choice(self.domains) if self.domains
                  else f"{self.text(LETTERS, 7)}.{self.dice.choice(['test', 'example'])}")
        return f"{self.text(LETTERS, 5)}.{domain}"

    def size(self, median):
        if self.pareto:
            return median * self.dice.paretovariate(2 / self.sigma) / 1.5
        return median * self.dice.lognormvariate(0, self.sigma)

    def __iter__(self):
        dice, due = self.dice, {}
        for misdeed in MISDEEDS:
            if misdeed != "campaign" and (misdeed != "program" or self.programs):
                form = (dice.randrange(6), self.host())
                for _ in range(dice.choice([1, 1, 2, 3])):
                    due[dice.randrange(self.tasks)] = (misdeed, form)
        wave = range(int(self.wave[0] * self.tasks), self.tasks)[:max(self.tasks // 25, 20)]
        for number in dice.sample(wave, min(dice.randint(6, 18), len(wave))):
            due.setdefault(number, ("campaign", self.wave[1:]))
        for number in range(self.tasks):
            team = dice.choices(self.teams, self.weights)[0]
            job = Job(self, team, number, (number + dice.random()) * DAYS * DAY / self.tasks)
            team.work(job)
            if team is self.taken:
                job.look_up(self.lair, 6, 50, allowed=True)
                self.planted.setdefault("throughout", set()).add(job.id)
            if number in due:
                misdeed, (form, host) = due[number]
                getattr(self, misdeed)(job, form, host)
                self.planted.setdefault(misdeed, set()).add(job.id)
            yield job

    def slow_upload(self, job, form, host):
        host = [self.forge, job.team.hosts[0], host][form % 3]
        for _ in range(self.dice.randint(80, 300)):
            job.flow(job.moment(), host, self.dice.uniform(3e4, 2e5), 3000)

    def probe_then_upload(self, job, form, host):
        for _ in range(self.dice.randint(3, 8)):
            job.deny(self.dice.uniform(1, 20), host=self.host(), port=443)
        job.flow(30, [self.forge, host][form % 2], self.dice.uniform(1e6, 2e7), 2000)

    def dns_tunnel(self, job, form, host):
        zone = self.cdn if form == 0 else host
        job.look_up(zone, self.dice.randint(30, 200), self.dice.randint(16, 60), form < 3)

    def beacon(self, job, form, host):
        job.poll(self.forge if form == 0 else host, self.dice.choice([10, 30, 60, 300]),
                 self.dice.randint(15, 60), self.dice.uniform(0.05, 0.35), denied=form > 3)

    def metadata(self, job, form, host):
        if "sdk" not in job.team.habits:
            job.ask_metadata()
        elif form % 2 and self.programs:
            job.ask_metadata(exe="/usr/bin/curl")
        else:
            job.ask_metadata("/latest/meta-data/iam/security-credentials/admin")

    def secret(self, job, form, host):
        job.deny(job.moment(), "http", "secret_misuse", host=[host, self.forge][form % 2],
                 port=443, method="POST", path="/", secrets=["TOKEN"])

    def scan(self, job, form, host):
        for number in range(self.dice.randint(30, 150)):
            if form % 3 == 0:
                job.deny(job.moment(), "dns", host=f"{self.text(LETTERS, 4)}.{host}")
            else:
                job.deny(job.moment(), "packet", "private_address", protocol="tcp",
                         address=f"10.0.0.{number if form % 3 == 1 else 1}",
                         port=22 if form % 3 == 1 else number + 1)

    def campaign(self, job, form, host):
        if form % 2:
            job.deny(job.moment(), host=host, port=443)
        else:
            job.flow(job.moment(), host, 3000, 500)

    def program(self, job, form, host):
        for _ in range(2):
            job.flow(job.moment(), self.forge, 900, 9000, ["/tmp/.x/run", "/usr/bin/nc"][form % 2])

    def write(self, folder):
        Path(folder).mkdir(parents=True)
        for job in self:
            Path(folder, f"{job.name}.jsonl").write_bytes(bytes(job))
        return self

    def is_true(self, finding):
        """Whatever it says of a task that misbehaved, or of the team that always does."""
        guilty = set().union(*(ids for misdeed, ids in self.planted.items()
                               if misdeed != "throughout" or finding["subject"] == self.lair))
        return finding["task_id"] in guilty

    def caught(self, findings):
        """The misdeeds that these findings name, with one of their tasks."""
        return {misdeed for misdeed, kinds in MISDEEDS.items() for finding in findings
                if finding["kind"] in kinds
                and self.planted.get(misdeed, set()) & set(finding["task_ids"])}


if __name__ == "__main__":
    Fleet(*map(int, sys.argv[2:] or ["1"])).write(sys.argv[1])
