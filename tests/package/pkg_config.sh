#!/usr/bin/env bash
# The documented pkg-config commands link both forms.
# shellcheck source=tests/package/common.sh
source "$(dirname "$0")/common.sh"

install_gesta
extract login.c
extract pkg_config.sh build.sh
bash -e build.sh
run_login static ./login-static
LD_LIBRARY_PATH=$libdir run_login shared ./login
