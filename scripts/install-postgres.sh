#!/bin/sh
# Gives the tests PostgreSQL's programs, as root on Debian. The tests start a server of their own, or else are skipped.
set -eu
if command -v initdb >/dev/null || ls /usr/lib/postgresql/*/bin/initdb >/dev/null 2>&1; then exit; fi
if [ "$(id -u)" != 0 ] || ! grep -qs '^ID=debian' /etc/os-release; then
  echo "PostgreSQL is not installed, so its tests will be skipped." >&2
  exit
fi

export DEBIAN_FRONTEND=noninteractive
apt-get update -qq
apt-get install -y -qq postgresql-common >/dev/null
# Debian would otherwise create a database and start a server.
mkdir -p /etc/postgresql-common/createcluster.d
echo "create_main_cluster = false" >/etc/postgresql-common/createcluster.d/no-main-cluster.conf
apt-get install -y -qq postgresql >/dev/null
