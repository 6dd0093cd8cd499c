#!/usr/bin/env bash
# Prints a fixture: the dump of a store that an installed release has written, with the grants of the
# plain role gesta_teller. Each format has one, which is never changed:
#
#     tests/upgrade/record.sh PREFIX > tests/upgrade/formatN.dump
set -euo pipefail
here=$(realpath "$(dirname "$0")")
prefix=$(realpath "$1")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export PKG_CONFIG_PATH=$prefix/lib/pkgconfig LD_LIBRARY_PATH=$prefix/lib

if [[ ${2-} != --on-server ]]; then
    "$prefix/bin/gesta" dev --data "$scratch/data" -- "$0" "$prefix" --on-server
    exit
fi

read -ra flags < <(pkg-config --cflags --libs gesta)
cc "$here/write.c" "$here/bank.c" -o "$scratch/write" "${flags[@]}"
"$scratch/write"
psql -Xq -d "$GESTA_DSN" -v ON_ERROR_STOP=on -v role=gesta_teller -c 'CREATE ROLE gesta_teller' \
    -f "$(find "$prefix/share/gesta" -name grant.sql)" \
    -c 'GRANT SELECT, INSERT, UPDATE, DELETE ON gesta.ledger TO gesta_teller'
# Older versions of psql do not know \restrict.
pg_dump --no-owner -d "$GESTA_DSN" | grep -vE '^\\(un)?restrict '
