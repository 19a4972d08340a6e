# Tests. Everything that opens a socket runs in the sealed lab.

PYTHON ?= /usr/bin/python3
JOBS := -j$(shell nproc)
LAB := tests/lab/enter
PYTEST = $(LAB) $(PYTHON) -m pytest
# Installs what the named lists in packages/ ask for and the machine lacks.
NEED := scripts/need-packages
# Later rules add to these: lists that `make check` needs, and targets that it runs.
CHECK_PACKAGES += build lab check
CHECK_TARGETS +=

SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
SANITIZED := BUILD=$(BUILD)/sanitized CPPFLAGS= CFLAGS='-O1 -g $(SANITIZE)'

UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(sort $(shell find tests/unit -name 'test_*.c')))

.PHONY: check check-unit check-system check-stress unit-tests
.PHONY: check-plain-1 check-plain-2 check-sanitized check-sanitized-1 check-sanitized-2
.PHONY: sanitized lab demo

$(UNIT_TESTS): %: %.o $(ARCHIVE)
	@$(LINK) -o $@ $^ $(LIBRARY_LIBS) -lcmocka

unit-tests: $(UNIT_TESTS)

sanitized:
	@$(MAKE) --no-print-directory $(SANITIZED) all

check-unit: all $(UNIT_TESTS)
	OUTGATE=$(BUILD)/outgate $(LAB) sh -ec 'for test; do $$test; done' - $(UNIT_TESTS)

check-system: all
	OUTGATE=$(BUILD)/outgate $(PYTEST) tests/system $(PYTEST_FLAGS)

check:
	@$(NEED) $(CHECK_PACKAGES)
	@$(MAKE) --no-print-directory $(JOBS) all unit-tests
	@$(MAKE) --no-print-directory $(JOBS) $(SANITIZED) all unit-tests
	@$(MAKE) --no-print-directory $(CHECK_TARGETS)
	@echo "Testing the plain and the sanitized build, in four labs. Each reports when it is done."
	@$(MAKE) --no-print-directory -j4 --output-sync check-sanitized-1 check-sanitized-2 \
		check-plain-1 check-plain-2

check-sanitized:
	@$(NEED) $(CHECK_PACKAGES)
	@$(MAKE) --no-print-directory $(JOBS) $(SANITIZED) all unit-tests
	@$(MAKE) --no-print-directory -j2 --output-sync check-sanitized-1 check-sanitized-2 \
		SANITIZED_TESTS=tests/system

SYSTEM_TESTS := tests/system
# `make check` has time to run only these twice. They cover what reads the sandbox's traffic.
SANITIZED_TESTS := $(addprefix tests/system/,worker dns netns)

# Half of the system tests each, since a lab spends half of its time waiting.
check-plain-1: check-unit
check-plain-1 check-plain-2: check-plain-%: all
	LAB_PART=$*/2 OUTGATE=$(BUILD)/outgate $(PYTEST) $(SYSTEM_TESTS) $(PYTEST_FLAGS)

check-sanitized-1 check-sanitized-2: check-sanitized-%:
	@$(MAKE) --no-print-directory $(SANITIZED) SYSTEM_TESTS='$(SANITIZED_TESTS)' check-plain-$*

# Only this build of Squid has ssl_bump. It is unpacked, since installing it would remove the other.
SQUID_OPENSSL := build/squid-openssl/usr/sbin/squid
$(SQUID_OPENSSL):
	@$(NEED) $(CHECK_PACKAGES)
	mkdir -p build/squid-openssl
	cd build/squid-openssl && rm -f ./*.deb && apt-get download -q squid-openssl && \
		dpkg-deb --extract ./*.deb . && rm ./*.deb

check-stress: $(SQUID_OPENSSL)
	@$(NEED) $(CHECK_PACKAGES) guest $(if $(shell command -v npm),,tools)
	@LAB_SQUID=$(abspath $<) $(MAKE) --no-print-directory $(JOBS) check-system \
		PYTEST_FLAGS='-m stress -s'

.PHONY: check-squid
check-squid: $(SQUID_OPENSSL)
	@$(NEED) $(CHECK_PACKAGES)
	@LAB_SQUID=$(abspath $<) $(MAKE) --no-print-directory $(JOBS) check-system \
		PYTEST_FLAGS='-m stress -k test_import_squid'

.PHONY: check-day
check-day:
	@$(NEED) $(CHECK_PACKAGES) $(if $(shell command -v npm),,tools)
	@$(MAKE) --no-print-directory $(JOBS) check-system PYTEST_FLAGS='-m stress -k whole_day'

lab demo:
	@$(NEED) build lab
	@$(MAKE) --no-print-directory $(JOBS) all
	@OUTGATE=$(BUILD)/outgate $(LAB) $(if $(filter demo,$@),examples/demo.sh)

# Other builds of Node bring their own npm, and conflict with Debian's.
CHECK_PACKAGES += $(if $(shell command -v npm),,tools)

# --------------------------------------------------------------------------------------------------
# Links the worker without the monitor, the dialler or any tool, so that a call to one fails here.

WORKER_SOURCES := $(filter gateway/worker/%,$(SOURCES)) netns/counter_names.c
COMMON_SOURCES := $(wildcard policy/*.c) \
	$(filter base/% policy/terms/% policy/load/% policy/cure/% dns/% gateway/http/% \
		gateway/shared/%,$(SOURCES))

$(BUILD)/worker-alone: $(patsubst %.c,$(BUILD)/%.o,$(WORKER_SOURCES) $(COMMON_SOURCES))
	@echo "  LD  $@"
	@$(LINK) -Wl,--defsym=main=worker_main -o $@ $^ $(LIBRARY_LIBS)

unit-tests check-unit: $(BUILD)/worker-alone

# --------------------------------------------------------------------------------------------------
# Looks for leaks in the worker process, which LeakSanitizer cannot do while that is confined.

LEAK_TESTS ?= $(patsubst %,tests/system/worker/test_%.py,budgets exchange hello http http2 http2_messages \
	inspection limits relay secrets upstream_proxy verdicts) tests/system/dns/test_dns.py \
	tests/system/monitor/test_reload.py tests/system/dns/test_resolver.py
UNCONFINED := tests/leaks/unconfined
WRAPPED := confine_drop_network_and_privilege confine_system_calls lifecycle_record_end

.PHONY: check-leaks

$(BUILD)/$(UNCONFINED): $(BUILD)/$(UNCONFINED).o $(OBJECTS)
	@$(LINK) $(WRAPPED:%=-Wl,--wrap=%) -o $@ $^ $(LIBRARY_LIBS)

check-leaks:
	@$(NEED) $(CHECK_PACKAGES)
	@$(MAKE) --no-print-directory $(JOBS) $(SANITIZED) $(BUILD)/sanitized/$(UNCONFINED)
	OUTGATE=$(BUILD)/sanitized/$(UNCONFINED) $(PYTEST) $(LEAK_TESTS) $(PYTEST_FLAGS)

# --------------------------------------------------------------------------------------------------
# Fuzzing, and the comparison with nginx. See docs/fuzzing.md.

CHECK_PACKAGES += fuzz
CHECK_TARGETS += check-fuzz

FUZZ ?= $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ_SECONDS ?= 600
FUZZ_CC ?= clang
FUZZ_BUILD := $(BUILD)/fuzz
FUZZERS = $(FUZZ:%=$(FUZZ_BUILD)/tests/fuzz/fuzz_%)
HTTP_STORY := $(BUILD)/tests/fuzz/http_story

.PHONY: fuzz fuzzers check-fuzz

$(BUILD)/tests/fuzz/fuzz_%: $(BUILD)/tests/fuzz/fuzz_%.o $(ARCHIVE)
	@$(LINK) -fsanitize=fuzzer -o $@ $^ $(LIBRARY_LIBS)

$(HTTP_STORY): $(HTTP_STORY).o $(ARCHIVE)
	@$(LINK) -o $@ $^ $(LIBRARY_LIBS)

fuzzers:
	@$(MAKE) --no-print-directory $(JOBS) BUILD=$(FUZZ_BUILD) CC='$(FUZZ_CC)' CPPFLAGS= \
		HARDENING='-fPIE -fno-strict-aliasing' \
		CFLAGS='-O1 -gline-tables-only -fsanitize=fuzzer-no-link $(SANITIZE)' $(FUZZERS)

check-fuzz: fuzzers $(HTTP_STORY)
	$(LAB) tests/fuzz/run $(FUZZ_BUILD)/short $(FUZZERS)
	OUTGATE_HTTP_STORY=$(HTTP_STORY) $(PYTEST) tests/fuzz

fuzz:
	@$(NEED) build lab fuzz
	@$(MAKE) --no-print-directory fuzzers
	$(LAB) tests/fuzz/run --seconds $(FUZZ_SECONDS) $(FUZZ_BUILD)/long $(FUZZERS)

# --------------------------------------------------------------------------------------------------
# Coding agents from their makers' packages, through their profiles. See docs/profiles.md.

AGENTS := $(BUILD)/agents

.PHONY: check-agents

# No package's script runs here. The tests finish the installation, in the lab.
$(AGENTS)/installed: tests/agents/package.json
	@mkdir -p $(@D)
	@cp $< $(@D)
	npm install --prefix $(@D) --ignore-scripts --no-audit --no-fund
	@touch $@

check-agents:
	@$(NEED) build lab $(if $(shell command -v npm),,tools)
	@$(MAKE) --no-print-directory $(JOBS) all $(AGENTS)/installed
	OUTGATE=$(BUILD)/outgate LAB_AGENTS=$(abspath $(AGENTS)) $(PYTEST) tests/agents $(PYTEST_FLAGS)

# --------------------------------------------------------------------------------------------------
# The AWS CLI and boto3 against an S3 server. See docs/aws.md.

AWS_PEERS := build/aws-peers

.PHONY: check-aws

$(AWS_PEERS)/bin/minio:
	$(MICROMAMBA) create --quiet --yes --prefix $(abspath $(AWS_PEERS)) --override-channels \
		--channel conda-forge awscli boto3 minio-server

check-aws:
	@$(NEED) build lab aws
	@$(MAKE) --no-print-directory $(JOBS) all $(AWS_PEERS)/bin/minio
	OUTGATE=$(BUILD)/outgate LAB_AWS=$(abspath $(AWS_PEERS)) $(PYTEST) tests/aws $(PYTEST_FLAGS)

# --------------------------------------------------------------------------------------------------
# The example workflows, against each service's syntax. Debian has neither checker.

WORKFLOW_LINTERS := $(BUILD)/workflow-linters/bin

.PHONY: lint-workflow

$(WORKFLOW_LINTERS)/actionlint:
	$(MICROMAMBA) create --quiet --yes --prefix $(abspath $(@D)/..) --override-channels \
		--channel conda-forge actionlint check-jsonschema

lint-workflow: $(WORKFLOW_LINTERS)/actionlint
	@$(NEED) lint
	$< examples/review/.github/workflows/policies.yml examples/ci/github.yml
	$(<D)/check-jsonschema --builtin-schema vendor.gitlab-ci examples/ci/gitlab.yml

# --------------------------------------------------------------------------------------------------
# The pairings that are too slow for `make check`. See docs/runtimes.md.

CHECK_PACKAGES += oci

.PHONY: check-runtimes

# A runtime that cannot run is skipped by name, and tests/runtimes/verdict.py fails the run.
check-runtimes:
	@$(NEED) $(CHECK_PACKAGES) $(basename $(notdir $(wildcard packages/runtimes*.txt)))
	@$(MAKE) --no-print-directory $(JOBS) check-system \
		PYTEST_FLAGS='-m runtimes -v -p tests.runtimes.verdict $(PYTEST_FLAGS)'

# --------------------------------------------------------------------------------------------------
# What the tests of the CNI plugin need. See docs/cni.md.

CHECK_PACKAGES += cni

MICROMAMBA ?= micromamba
KUBERNETES_VERSION ?= 1.34
# Not under $(BUILD): one copy serves every build.
KUBELET := build/kubernetes/bin/kubelet

.PHONY: kubelet

check-runtimes: kubelet

# Debian has no kubelet. Where this fails, the other runtimes are still tested, and the tests that
# need kubelet are reported as not run.
kubelet:
	-@test -x $(KUBELET) || $(MICROMAMBA) create --quiet --yes --prefix $(abspath build/kubernetes) \
		--override-channels --channel conda-forge kubernetes-node=$(KUBERNETES_VERSION)

# --------------------------------------------------------------------------------------------------
# The kernel of the tests' qemu guests. tests/runtimes/guest.py looks for it here.

.PHONY: guest-kernel

check-runtimes check-stress: guest-kernel

# Where this fails, the other tests still run. check-runtimes reports qemu and gVisor as not run,
# and check-stress fails unless the machine itself can hold 10,000 flows.
guest-kernel:
	-@$(MAKE) --no-print-directory --silent build/guest/vmlinuz

build/guest/vmlinuz:
	@$(NEED) guest
	scripts/guest-kernel $(@D)

check-ship: build/guest-bullseye/vmlinuz build/guest-trixie/vmlinuz

# That of another release, such as guest-bullseye or guest-bookworm-arm64.
GUEST_PACKAGES_bullseye := bubblewrap
GUEST_PACKAGES_trixie := apparmor libc6
build/guest-%/vmlinuz:
	@$(NEED) guest
	scripts/guest-kernel $(@D) $* $(GUEST_PACKAGES_$*)

# --------------------------------------------------------------------------------------------------
# outgate beside its peers. docs/performance.md describes the variables.

BENCH_LOAD := $(BUILD)/tests/bench/load/load
BENCH_PEERS := build/bench-peers
# From the command line only: the environment may have such names for other reasons.
bench_option = $(if $(filter command line,$(origin $(1))),--$(2)='$($(1))')

BASE_OPTION = $(call bench_option,BASE,base)

CHECK_TARGETS += check-bench

.PHONY: bench bench-base check-bench

$(BENCH_LOAD): $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/bench/load/*.c)) $(BUILD)/base/memory.o
	@$(LINK) -o $@ $^ $(LIBRARY_LIBS)

# sandbox-runtime needs a newer Node than Debian's. No package's script runs.
$(BENCH_PEERS)/npm/node_modules/.bin/srt:
	$(MICROMAMBA) create --quiet --yes --prefix $(abspath $(BENCH_PEERS)) --override-channels \
		--channel conda-forge nodejs=22
	npm install --prefix $(BENCH_PEERS)/npm --ignore-scripts --no-audit --no-fund \
		@anthropic-ai/sandbox-runtime@0.0.84

bench:
	@$(NEED) build lab bench $(if $(shell command -v npm),,tools)
	@$(MAKE) --silent --no-print-directory $(JOBS) all $(BENCH_LOAD) \
		$(BENCH_PEERS)/npm/node_modules/.bin/srt
	@$(if $(BASE_OPTION),$(MAKE) --silent --no-print-directory bench-base)
	@OUTGATE=$(BUILD)/outgate $(LAB) env PYTHONPATH=tests $(PYTHON) -m bench.compare \
		--load=$(BENCH_LOAD) --out=$(BUILD)/bench --page=docs/performance.md --peers=$(BENCH_PEERS) \
		$(call bench_option,ROWS,rows) $(call bench_option,ONLY,only) \
		$(call bench_option,ROUNDS,rounds) $(call bench_option,TURN,seconds) \
		$(call bench_option,LOGS,logs) $(call bench_option,ATTACH,attach) \
		$(if $(BASE_OPTION),--base=$(BUILD)/base-tree/build/outgate) $(if $(UNPINNED),--unpinned)

bench-base:
	@rm -rf $(BUILD)/base-tree && mkdir $(BUILD)/base-tree
	@git archive $(BASE) | tar -x -C $(BUILD)/base-tree
	@$(MAKE) $(JOBS) -C $(BUILD)/base-tree BUILD=build

check-bench: $(BENCH_LOAD)
	LAB_LOAD=$(BENCH_LOAD) $(PYTEST) tests/bench/test_compare.py

# --------------------------------------------------------------------------------------------------
# How a policy's load time and the cost of a decision grow with its size.

.PHONY: bench-policy

$(BUILD)/tests/bench/policy: $(BUILD)/tests/bench/policy.o $(ARCHIVE)
	@$(LINK) -o $@ $^ $(LIBRARY_LIBS)

bench-policy: $(BUILD)/tests/bench/policy
	@$<

# --------------------------------------------------------------------------------------------------
# The log tools against jq.

CHECK_PACKAGES += report

.PHONY: bench-log bench-findings bench-review bench-pods
.PHONY: check-report

check-report:
	@$(NEED) build lab report firefox
	@$(MAKE) --no-print-directory $(JOBS) all
	OUTGATE=$(BUILD)/outgate $(PYTEST) tests/system/tools/test_log_report.py -m '' $(PYTEST_FLAGS)

# Release 1.0.0, from the repository's history, with the same compiler and flags.
$(BUILD)/1.0.0/build/outgate:
	@mkdir -p $(BUILD)/1.0.0
	git archive 0e3fdcc | tar -x -C $(BUILD)/1.0.0
	@$(MAKE) -s $(JOBS) -C $(BUILD)/1.0.0 BUILD=build CC='$(CC)' CFLAGS='$(CFLAGS)' build/outgate

bench-log:
	@$(NEED) build lab report
	@$(MAKE) --no-print-directory $(JOBS) all $(BUILD)/1.0.0/build/outgate
	OUTGATE=$(BUILD)/outgate $(LAB) $(PYTHON) tests/bench/log.py $(BUILD)/1.0.0/build/outgate
	OUTGATE=$(BUILD)/outgate $(LAB) $(PYTHON) tests/bench/report_opening.py

bench-findings:
	@$(NEED) build lab
	@$(MAKE) --no-print-directory $(JOBS) all
	OUTGATE=$(BUILD)/outgate $(LAB) $(PYTHON) tests/bench/findings.py

bench-review:
	@$(NEED) build lab
	@$(MAKE) --no-print-directory $(JOBS) all
	OUTGATE=$(BUILD)/outgate $(LAB) $(PYTHON) tests/bench/review.py

bench-pods:
	@$(NEED) build lab cni
	@$(MAKE) --no-print-directory $(JOBS) all
	OUTGATE=$(BUILD)/outgate $(LAB) env PYTHONPATH=tests $(PYTHON) tests/bench/pods.py

# --------------------------------------------------------------------------------------------------
# Tests what confines the worker, with a test build whose worker does as the tests say.

CHECK_TARGETS += check-takeover

PUPPET := $(BUILD)/tests/takeover/puppet
PUPPET_WRAPPED := uplink_new channel_receive confine_system_calls seccomp_init dialler_vet

.PHONY: check-takeover

$(PUPPET): $(PUPPET).o $(OBJECTS)
	@$(LINK) $(PUPPET_WRAPPED:%=-Wl,--wrap=%) -o $@ $^ $(LIBRARY_LIBS)

check-takeover: $(PUPPET)
	OUTGATE=$(PUPPET) $(PYTEST) tests/takeover $(PYTEST_FLAGS)
