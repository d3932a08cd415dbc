# Shared by the set-up scripts: messages, and system packages that are missing.
# shellcheck shell=bash

say() { echo "$*" >&2; }
fail() { say "error: $*"; exit 1; }

# install_package DEBIAN_PACKAGE WHAT_IT_GIVES
install_package() {
  command -v apt-get >/dev/null || fail "please install $2, then run this again"
  say "installing $2"
  local as_root=(env DEBIAN_FRONTEND=noninteractive)
  [ "$(id -u)" = 0 ] || as_root=(sudo "${as_root[@]}")
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" apt-get install -y -qq --no-install-recommends "$1" >&2
}
