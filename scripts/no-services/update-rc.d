#!/bin/sh
# Registers a new init script as disabled. One that has links keeps them. See ../need-packages.
[ "${2-}" != defaults ] || set -- "$1" defaults-disabled
exec /usr/sbin/update-rc.d "$@"
