# Builds from source, against the system's libraries; docs/install.md has the command.
# `make rpm` defines `staged` instead, and so packs the program of `make dist`.

%if %{defined staged}
# That program is stripped, and may be for another machine. The same files give the same package.
%global __os_install_post %{nil}
%global debug_package %{nil}
%global _build_id_links none
%global _build_name_fmt %%{NAME}-%%{VERSION}-%%{RELEASE}.%%{ARCH}.rpm
%global _buildhost outgate.invalid
%global use_source_date_epoch_as_buildtime 1
%global clamp_mtime_to_source_date_epoch 1
%endif

Name:           outgate
Version:        %{outgate_version}
Release:        1%{?dist}
Summary:        Egress gateway for sandboxes that run unreviewed code
# The owner has chosen none yet. NOTICE says what follows from that.
License:        LicenseRef-outgate-NOTICE

Requires:       bubblewrap >= 0.4 ca-certificates
Suggests:       bash-completion libcurl

%if %{undefined staged}
Source0:        outgate-%{version}.tar.gz
BuildRequires:  gcc make lowdown
BuildRequires:  pkgconfig(jansson) pkgconfig(ldns) pkgconfig(libcrypto) >= 3.0 pkgconfig(libcurl)
BuildRequires:  pkgconfig(libevent_core) pkgconfig(libidn2) pkgconfig(libmnl) pkgconfig(libnftnl)
BuildRequires:  pkgconfig(libnghttp2) pkgconfig(libpsl) pkgconfig(libseccomp) pkgconfig(libssl)
BuildRequires:  pkgconfig(ncursesw) pkgconfig(yaml-0.1) pkgconfig(zlib)
# The program does not name the libraries that it loads at their first call.
Requires:       ldns libidn2 libnftnl libnghttp2 libpsl libyaml ncurses-libs openssl-libs
%endif

%description
outgate gives a sandbox a network in which only the hosts of an allowlist can
be reached, never a cloud's metadata service, and logs every attempt. It runs
a command under bubblewrap, or fences the containers of Docker, Podman and
Kubernetes as an OCI runtime wrapper or a CNI plugin.

It needs no daemon and no root, and changes nothing in the host's network.

%if %{defined staged}
%install
cp -a '%{staged}/.' '%{buildroot}'
%else
%prep
%autosetup

%build
%set_build_flags
%make_build all manual

%install
%make_install PREFIX=%{_prefix} CNIDIR=%{_libexecdir}/cni
%endif

%files
%defattr(-,root,root,755)
%{_bindir}/outgate
%{_libexecdir}/cni/outgate
%{_datadir}/bash-completion/completions/outgate
%{_datadir}/outgate
%{_datadir}/zsh/site-functions/_outgate
%{_mandir}/man[15]/outgate*
%doc %{_datadir}/doc/outgate
