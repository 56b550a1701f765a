#!/bin/sh
# Gives the tests their browsers. The argument is the Python of the virtual environment.
# As root on Debian: Chromium, Firefox and WebKit. Elsewhere: the Chromium on PATH, or else Playwright's own.
set -eu
has() { command -v "$1" >/dev/null; }
has_chromium() { has chromium || has chromium-browser || has google-chrome; }

if [ "$(id -u)" != 0 ] || ! grep -qs '^ID=debian' /etc/os-release; then
  has_chromium || "$1" -m playwright install chromium
  exit
fi

wanted=""
has_chromium || wanted="chromium"
has firefox-esr || wanted="$wanted firefox-esr"
has WebKitWebDriver || wanted="$wanted webkit2gtk-driver"
has Xvfb || wanted="$wanted xvfb"
if [ -n "$wanted" ]; then
  apt-get update -qq
  # shellcheck disable=SC2086
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq $wanted >/dev/null
fi

# Debian 12 has no geckodriver, so it comes from conda-forge.
bin="$(cd "$(dirname "$1")" && pwd)"
if ! has geckodriver && [ ! -x "$bin/geckodriver" ]; then
  if has micromamba; then
    micromamba create --yes --quiet --prefix "$bin/../geckodriver" --channel conda-forge geckodriver >/dev/null
    ln -sf ../geckodriver/bin/geckodriver "$bin/geckodriver"
  else
    echo "Firefox's tests will be skipped. They need geckodriver, or micromamba to install it." >&2
  fi
fi
