"""A pod's DNS: the cluster's names, and the search list, as glibc and curl use it."""

import pytest

from lab import net
from runtimes import delegate

pytestmark = pytest.mark.root
API, DB = "api.team.svc.cluster.local", "db.other.svc.cluster.local"
WEB = "web-0.web.team.svc.cluster.local"
SERVICES = f"allow {API} private\nallow {DB} private\nallow *.web.team.svc.cluster.local private\n"


@pytest.fixture
def node(lab, outgate):
    for name in (API, DB, WEB):
        lab.dns(name, net.PRIVATE4)
    lab.etc("resolv.conf", f"nameserver {net.RESOLVER4}\nsearch corp.ok.test\n")
    return delegate.Node(lab, outgate)


def add(node, policy, servers=(net.RESOLVER4,), more=(), **keys):
    """A pod with kubelet's resolv.conf, which containerd tells the plugin of."""
    search = [*delegate.SEARCH, "corp.ok.test", *more]
    pod = node.add(policy, runtimeConfig={"dns": {"Servers": servers, "Searches": search}}, **keys)
    conf = node.outgate.write(
        "resolv.conf", f"nameserver {servers[0]}\nsearch {' '.join(search)}\noptions ndots:5\n")
    pod.enter += ["unshare", "--mount", "sh", "-ec",
                  f'mount --bind {conf} /etc/resolv.conf; exec "$@"', "pod"]
    return pod


def finish(lab, node, pod):
    """The names that reached a resolver, and those that were denied."""
    node("DEL", pod)
    return ({each["name"].rstrip(".") for each in lab.seen("dns")},
            {each["host"] for each in node.log.find(verdict="deny")})


@pytest.mark.parametrize("options", ["", f"-x {net.GATEWAY4}:{net.PROXY}"], ids=["direct", "proxy"])
def test_short_names_work_with_no_denial_and_no_stray_question(lab, node, options):
    pod = add(node, SERVICES + "allow ok.test\nallow wiki.corp.ok.test")
    names = ["api", "api.team", "api.team.svc", API, "db.other", "web-0.web", "ok.test", "wiki"]
    urls = [f"{scheme}://{name}/" for name in names for scheme in ("http", "https")]
    assert pod.sh(f"curl -fsSk {options} {' '.join(urls)}").count("hello from") == len(urls)
    # This asks for AAAA first, and goes on through the list when the name has none.
    pod.sh(f"getent hosts {' '.join(names)}")
    assert finish(lab, node, pod) == ({API, DB, WEB, "ok.test", "wiki.corp.ok.test"}, set())


def test_a_denied_name_is_logged_as_it_was_meant(lab, node):
    pod = add(node, SERVICES)
    pod.sh("for name in no.test cache cache.other.svc.cluster.local queue.other.svc.cluster.local.;"
           "do getent hosts $name && exit 1; done; true")
    assert pod.network.get("absolute", "mail").status == 403
    assert finish(lab, node, pod) == (set(), {
        "no.test", "cache.team.svc.cluster.local", "cache.other.svc.cluster.local",
        "queue.other.svc.cluster.local", "mail.team.svc.cluster.local"})


def test_a_wildcard_over_a_search_domain_takes_no_other_name_upstream(lab, node):
    pod = add(node, "allow *.svc.cluster.local private\nallow *.corp.ok.test\nallow ok.test")
    pod.sh(f"getent ahosts ok.test api {WEB}; ! getent hosts the.secret.no.test")
    assert pod.network.get("absolute", "no.test").status == 403
    assert finish(lab, node, pod) == ({API, WEB, "ok.test"}, {"the.secret.no.test", "no.test"})


def test_a_pods_own_servers_and_domains_count_for_nothing(lab, node):
    pod = add(node, "allow ok.test\nallow api.example.com", [net.OTHER_RESOLVER4],
              ["no.test", "example.com"])
    pod.sh("getent hosts ok.test")
    assert pod.network.get("absolute", "api").status == 403
    assert {each["address"] for each in lab.seen("dns")} == {net.RESOLVER4}
    asked, denied = finish(lab, node, pod)
    assert asked == {"ok.test"} and "ok.test.no.test" in denied


def test_a_pod_may_choose_among_the_listed_servers(lab, node):
    pod = add(node, "allow ok.test", [net.OTHER_RESOLVER4],
              resolvers=[net.RESOLVER4, net.OTHER_RESOLVER4])
    pod.sh("getent hosts ok.test")
    assert {each["address"] for each in lab.seen("dns")} == {net.OTHER_RESOLVER4}
    node("DEL", pod)


def test_only_the_flows_own_name_may_be_shortened(lab, node):
    fronted = "no.test.corp.ok.test"
    pod = add(node, f"{SERVICES}allow {fronted}")
    for host, said in [(API, "db"), (API, "api.other"), (API, "ap"), (fronted, "no.test")]:
        connection = pod.network.connect(host, 80)
        assert connection.send(f"GET / HTTP/1.1\r\nHost: {said}\r\n\r\n").response().status == 403
        pytest.raises(OSError, pod.network.connect(host, 443).tls, said)
    node("DEL", pod)
    assert node.log.attempts(reason="name_mismatch") == 8
    assert lab.seen("http") == lab.seen("tls") == []


def test_a_service_that_is_an_alias_opens_no_more_than_its_target_has(lab, node):
    targets = {"out": "no.test", "across": DB, "read": "example.com", "fine": "ok.test",
               "twice": "out.team.svc.cluster.local", "near": API}
    for alias, target in targets.items():
        lab.dns(f"{alias}.team.svc.cluster.local", cname=target)
    lab.dns("cdn.ok.test", cname="no.test")
    pod = add(node, "allow .team.svc.cluster.local private\nallow ok.test\nallow cdn.ok.test\n"
                    "allow example.com upload=1kB")
    for proxy in ("", f"-x {net.GATEWAY4}:{net.PROXY}"):
        assert pod.sh(f"for name in {' '.join(targets)} cdn.ok.test; do ! curl -fso /dev/null "
                      f"{proxy} http://$name/ || echo $name; done").split() == [
            "fine", "near", "cdn.ok.test"]
    node("DEL", pod)
    assert all("ExternalName" in each["detail"] for each in node.log.find(verdict="deny"))


def test_a_resolver_on_the_nodes_loopback_is_refused(lab, outgate, node):
    lab.etc("resolv.conf", "nameserver 127.0.0.53\n")
    assert '"resolvers"' in node.fails(7, "ADD", delegate.Pod(outgate), resolvers=None)


def test_an_alias_is_judged_whatever_the_pod_searches(lab, node):
    lab.dns("out.team.svc.cluster.local", cname="no.test")
    pod = node.add("allow .team.svc.cluster.local private", runtimeConfig={"dns": {"Searches": []}})
    assert pod.network.lookup(API).answer
    assert not pod.network.lookup("out.team.svc.cluster.local").answer
    node("DEL", pod)
