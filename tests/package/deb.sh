#!/usr/bin/env bash
# The Debian package depends on the libraries that it loads, and its files work once unpacked.
# shellcheck source=tests/package/common.sh
source "$(dirname "$0")/common.sh"

[[ -e /etc/debian_version ]] || exit 77

cpack --config "$build_dir/CPackConfig.cmake" -B "$scratch"
dpkg-deb --extract gesta_*.deb root
use_prefix "$scratch/root/usr"

depends=", $(dpkg-deb --field gesta_*.deb Depends),"
libraries=$(needed "$libdir/libgesta.so" && needed "$prefix/bin/gesta")
for library in $libraries; do
    [[ $library != libgesta.* ]] || continue
    owners=$(dpkg-query --search "*/$library" | cut -d: -f1 | paste -sd'|')
    [[ $depends =~ ,\ ($owners)[\ ,] ]] || fail "no package for $library in: $depends"
done
[[ $depends != *gesta* ]] || fail "it depends on itself: $depends"
dpkg-deb --control gesta_*.deb control
grep -q ldconfig control/postinst || fail "installing it does not run ldconfig"

gesta --version
extract login.c
extract pkg_config.sh build.sh
bash -e build.sh
LD_LIBRARY_PATH=$libdir run_login shared ./login
