/* Attached namespaces, taps, missing privilege, and the host's addresses. */
#include <net/if.h>
#include <sys/mount.h>
#include <sys/syscall.h>

#include <linux/capability.h>

#include "base/memory.h"
#include "netns/host.h"
#include "netns/sysctl.h"
#include "tests/unit/fence_frame.h"
#include "tests/unit/fence_rig.h"

#define OWN_NETNS "/proc/self/ns/net"
#define GUEST_MAC "52:54:00:12:34:56"

static void run(const char *script)
{
	int status;

	if (!fork()) {
		execl("/bin/sh", "sh", "-ec", script, NULL);
		_exit(127);
	}
	must(wait(&status));
	assert_int_equal(status, 0);
}

static void set(const char *path, const char *text)
{
	must_succeed(file_write(path, text, &rig.err));
}

/* As a rootless container engine does. */
static void become_root_of_a_user_namespace(void)
{
	auto_free char *uid = mem_printf("0 %u 1", geteuid());
	auto_free char *gid = mem_printf("0 %u 1", getegid());

	must(unshare(CLONE_NEWUSER));
	set("/proc/self/setgroups", "deny");
	set("/proc/self/uid_map", uid);
	set("/proc/self/gid_map", gid);
}

static void unshare_as_root(int namespaces)
{
	if (geteuid() != 0)
		become_root_of_a_user_namespace();
	must(unshare(namespaces));
}

/* A new namespace that only the returned descriptor holds. */
static int make_container(const char *script)
{
	auto_free char *path = NULL;
	pid_t child = fork();
	int netns, status;

	if (!child) {
		unshare_as_root(CLONE_NEWNET);
		run(script);
		raise(SIGSTOP);
		_exit(0);
	}
	must(waitpid(child, &status, WUNTRACED));
	assert_true(WIFSTOPPED(status));
	path = mem_printf("/proc/%d/ns/net", child);
	netns = open(path, O_RDONLY);
	must(netns);
	must(kill(child, SIGKILL));
	must(waitpid(child, &status, 0));
	return netns;
}

static void expect_failure(struct fence_link link, const char *words)
{
	assert_false(rig_try(link));
	if (!strstr(rig.err.text, words))
		fail_msg("no \"%s\" in: %s", words, rig.err.text);
}

static void attach_until_the_container_dies(void)
{
	int netns = make_container("true"), gateway;

	rig_build((struct fence_link){ FENCE_ATTACH, netns, "net7" });
	assert_int_equal(fence_sandbox_fd(rig.fence), -1);
	gateway = open(OWN_NETNS, O_RDONLY);
	must(setns(netns, CLONE_NEWNET));
	assert_int_not_equal(if_nametoindex("net7"), 0);
	assert_int_equal(dial(SOCK_STREAM, "127.0.0.1", 80), -ECONNREFUSED);
	expect_delivery(FENCE_DNS_TCP_V6, NO6, 53);
	expect_tcp_refused(FENCE_OTHER_TCP, NO4, 80);
	assert_false(fence_link_is_gone(rig.fence));

	must(setns(gateway, CLONE_NEWNET));
	close(netns);
	while (!fence_link_is_gone(rig.fence))
		await(fence_watch_fd(rig.fence), POLLIN);
	expect_final_counts();
}

FENCE_TEST(an_attached_namespace_is_fenced_and_not_pinned)
{
	attach_until_the_container_dies();
}

FENCE_TEST(a_rootless_engine_can_attach)
{
	become_root_of_a_user_namespace();
	attach_until_the_container_dies();
	assert_false(fence_in_user_namespace(rig.fence));
}

FENCE_TEST(a_container_may_have_ipv6_off)
{
	int netns = make_container("echo 1 >/proc/sys/net/ipv6/conf/all/disable_ipv6");

	rig_build((struct fence_link){ FENCE_ATTACH, netns });
	must(setns(netns, CLONE_NEWNET));
	expect_delivery(FENCE_STEERED_V4, STANDIN, 443);
	expect_final_counts();
	assert_int_equal(if_nametoindex("eth0"), 0);
}

FENCE_TEST(a_container_that_forgets_its_neighbours_finds_them_again)
{
	int netns;

	unshare_as_root(0);
	netns = make_container("true");
	rig_build((struct fence_link){ FENCE_ATTACH, netns });
	must(setns(netns, CLONE_NEWNET));
	run("ip neighbour flush dev eth0 nud permanent");
	expect_delivery(FENCE_DNS_TCP_V4, NO4, 53);
	expect_delivery(FENCE_DNS_TCP_V6, NO6, 53);
	expect_final_counts();
}

FENCE_TEST(the_callers_own_namespace_is_refused)
{
	/* Even one that has no link. */
	unshare_as_root(CLONE_NEWNET);
	expect_failure((struct fence_link){ FENCE_ATTACH, open(OWN_NETNS, O_RDONLY) }, "own");
	expect_failure((struct fence_link){ FENCE_ATTACH, open("/proc/self/ns/uts", O_RDONLY) },
		       "not a network namespace");
}

FENCE_TEST(a_link_is_a_way_out_even_if_down_and_named_like_a_fallback)
{
	int netns = make_container("ip link add ip_vti0 type bridge || ip link add b type bridge");

	expect_failure((struct fence_link){ FENCE_ATTACH, netns }, "another way out");
}

FENCE_TEST(a_failure_leaves_the_container_without_a_link)
{
	struct fence_steer wrong = { family_range(OK4), 2, 1 };
	int netns = make_container("true");
	struct fence_plan plan = { { FENCE_ATTACH, netns },
				   family_range("198.19.0.0/16"),
				   .steers = &wrong,
				   .steer_count = 1 };

	assert_null(rig_fence(&plan));
	must(setns(netns, CLONE_NEWNET));
	assert_int_equal(if_nametoindex("eth0"), 0);
	expect_failure((struct fence_link){ FENCE_NEW, .interface = "sixteen-letters-x" },
		       "interface name");
}

FENCE_TEST(missing_privilege_is_explained)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[2] = { 0 };

	become_root_of_a_user_namespace();
	set("/proc/sys/user/max_net_namespaces", "0");
	expect_failure((struct fence_link){ FENCE_NEW }, "user.max_net_namespaces");
	must(syscall(SYS_capset, &header, none));
	expect_failure((struct fence_link){ FENCE_NEW }, "CAP_NET_ADMIN");
}

FENCE_TEST(forbidden_user_namespaces_are_explained)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[2] = { 0 };
	static const char *const settings[][2] = {
		{ "apparmor_restrict_unprivileged_userns", "1\n" },
		{ "unprivileged_userns_clone", "0\n" },
	};

	/* The kernel refuses a user who has no mapping as those settings would, with EPERM. */
	become_root_of_a_user_namespace();
	must(unshare(CLONE_NEWNS));
	must(mount("none", "/proc/sys/kernel", "tmpfs", 0, NULL));
	must(unshare(CLONE_NEWUSER));
	must(syscall(SYS_capset, &header, none));
	expect_failure((struct fence_link){ FENCE_NEW }, "seccomp");
	for (size_t i = 0; i < ARRAY_SIZE(settings); i++) {
		auto_free char *path = mem_printf("/proc/sys/kernel/%s", settings[i][0]);

		must(close(creat(path, 0644)));
		set(path, settings[i][1]);
		expect_failure((struct fence_link){ FENCE_NEW }, settings[i][0]);
	}
}

FENCE_TEST(inherited_forwarding_is_turned_off)
{
	unshare_as_root(CLONE_NEWNET);
	run("cd /proc/sys/net; echo 1 | tee ipv4/ip_forward ipv6/conf/all/forwarding >/dev/null");
	must_succeed(sysctl_set_gateway(sysctl_open(), &rig.err));
	run("cd /proc/sys/net; test $(sort -u ipv?/conf/*/forwarding) = 0");
}

static void emit_as_guest(struct frame frame)
{
	memcpy(frame.bytes + ETH_ALEN, ether_aton(GUEST_MAC), ETH_ALEN);
	must(write(fence_sandbox_fd(rig.fence), frame.bytes, frame.size));
}

/* Skips frames until one has this type and this byte at that offset. */
static void await_frame(uint16_t type, size_t at, uint8_t value)
{
	int tap = fence_sandbox_fd(rig.fence);
	struct frame frame;

	do {
		await(tap, POLLIN);
		must(read(tap, frame.bytes, sizeof(frame.bytes)));
	} while ((frame.bytes[12] << 8 | frame.bytes[13]) != type || frame.bytes[at] != value);
	assert_memory_equal(frame.bytes + ETH_ALEN, ether_aton(FENCE_GATEWAY_MAC), ETH_ALEN);
	if (!(frame.bytes[0] & 1))
		assert_memory_equal(frame.bytes, ether_aton(GUEST_MAC), ETH_ALEN);
}

/* RFC 826. */
static void ask_by_arp(void)
{
	struct frame frame = frame_of_type(ETH_P_ARP);

	memset(frame.bytes, 0xff, ETH_ALEN);
	frame_put(&frame, (uint8_t[]){ 0, 1, 8, 0, 6, 4, 0, ARPOP_REQUEST }, 8);
	frame_put(&frame, ether_aton(GUEST_MAC), ETH_ALEN);
	frame_put_address(&frame, FENCE_SANDBOX_V4);
	frame_put(&frame, (uint8_t[ETH_ALEN]){ 0 }, ETH_ALEN);
	frame_put_address(&frame, FENCE_GATEWAY_V4);
	emit_as_guest(frame);
	await_frame(ETH_P_ARP, FRAME_IP_AT + 7, ARPOP_REPLY);
}

/* RFC 4861, section 4.3. */
static void ask_by_discovery(const char *destination)
{
	struct frame body = { { 135 }, 8 }, frame;

	frame_put_address(&body, FENCE_GATEWAY_V6);
	frame_put_u16(&body, 0x0101);
	frame_put(&body, ether_aton(GUEST_MAC), ETH_ALEN);
	frame = frame_of_ip(NULL, destination, IPPROTO_ICMPV6, cursor_of(body.bytes, body.size));
	frame_checksum(&frame, FRAME_IP_AT + 42, FRAME_IP_AT + 8, frame.size,
		       (uint32_t)body.size + IPPROTO_ICMPV6);
	emit_as_guest(frame);
	await_frame(ETH_P_IPV6, FRAME_IP_AT + 40, 136);
}

static void be_a_guest(void)
{
	rig_build((struct fence_link){ FENCE_TAP });
	/* A guest would repeat its questions until the gateway has joined its multicast group. */
	await_frame(ETH_P_IPV6, FRAME_IP_AT + 6, IPPROTO_HOPOPTS);
	ask_by_arp();
	emit_as_guest(frame_of_ip(NULL, NO4, IPPROTO_UDP, BYTES(UDP_TO(443))));
	expect_refusal(FENCE_OTHER_PROTOCOL, NO4, IPPROTO_UDP, 443);
	await_frame(ETH_P_IP, FRAME_IP_AT + 9, IPPROTO_ICMP);

	/* The gateway has to ask for the guest's MAC, or be told it. */
	must(send(dial(SOCK_DGRAM, FENCE_SANDBOX_V6, 7), "?", 1, 0));
	await_frame(ETH_P_IPV6, FRAME_IP_AT + 40, 135);
	ask_by_discovery("ff02::1:ff00:1");
	ask_by_discovery(FENCE_GATEWAY_V6);
	emit_as_guest(frame_of_ip(NULL, METADATA6, IPPROTO_UDP, BYTES(UDP_TO(443))));
	expect_refusal(FENCE_METADATA_OTHER, METADATA6, IPPROTO_UDP, 443);
	await_frame(ETH_P_IPV6, FRAME_IP_AT + 40, 1);
	expect_final_counts();
}

TEST(a_guest_on_a_tap_finds_the_gateway)
{
	if (access("/dev/net/tun", R_OK | W_OK) < 0)
		skip();
	in_child(be_a_guest, false);
}

static bool host_has(struct address_watch *watch, const char *address)
{
	struct ip ip = family_address(address);
	struct ip_list list;
	bool found = false;

	must_succeed(address_watch_read(watch, &list, &rig.err));
	for (size_t i = 0; i < list.count; i++)
		found |= ip_equal(&list.items[i], &ip);
	host_addresses_free(&list);
	return found;
}

FENCE_TEST(the_hosts_addresses_are_watched_from_afar)
{
	struct address_watch *watch;

	unshare_as_root(CLONE_NEWNET);
	watch = address_watch_new(&rig.err);
	assert_false(host_has(watch, OK4));
	run("ip address add " OK4 " peer " NO4 " dev lo; ip address add " OK6 " dev lo");
	must(unshare(CLONE_NEWNET));
	await(address_watch_fd(watch), POLLIN);
	assert_true(host_has(watch, OK4));
	assert_true(host_has(watch, OK6));
	assert_false(host_has(watch, NO4));
	address_watch_free(watch);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_attached_namespace_is_fenced_and_not_pinned),
		cmocka_unit_test(a_rootless_engine_can_attach),
		cmocka_unit_test(a_container_may_have_ipv6_off),
		cmocka_unit_test(a_container_that_forgets_its_neighbours_finds_them_again),
		cmocka_unit_test(the_callers_own_namespace_is_refused),
		cmocka_unit_test(a_link_is_a_way_out_even_if_down_and_named_like_a_fallback),
		cmocka_unit_test(a_failure_leaves_the_container_without_a_link),
		cmocka_unit_test(missing_privilege_is_explained),
		cmocka_unit_test(forbidden_user_namespaces_are_explained),
		cmocka_unit_test(inherited_forwarding_is_turned_off),
		cmocka_unit_test(a_guest_on_a_tap_finds_the_gateway),
		cmocka_unit_test(the_hosts_addresses_are_watched_from_afar),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
