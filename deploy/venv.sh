# Shared by ./run and ./check: keeps .venv installed at the tested versions.
# shellcheck shell=bash
# shellcheck source=deploy/system.sh
source "${repo:?}/deploy/system.sh"

find_uv() {
  PATH=$PATH:$repo/.cache/uv/bin
  command -v uv >/dev/null && return
  python3 -m pip --version >/dev/null 2>&1 || install_package python3-pip "Python 3 with pip"
  say "installing uv"
  python3 -m pip install -q --target "$repo/.cache/uv" uv >&2
}

# prepare_venv [train|dev]
prepare_venv() {
  local venv=$repo/.venv stamp wanted python
  stamp=$venv/installed${1:+-$1}
  wanted=$(cat "$repo/pyproject.toml" "$repo/constraints.txt" "$repo/.python-version" <(echo "$repo") | cksum)
  [ "$(cat "$stamp" 2>/dev/null)" = "$wanted" ] && return
  find_uv
  say "installing rumorwatch into .venv${1:+, with torch, which takes 6 GB}"
  python=$(cat "$repo/.python-version")
  [ -x "$venv/bin/python$python" ] || uv venv -q --clear --python "$python" "$venv"
  # wordllama has no wheel for this Python, so uv builds it.
  command -v c++ >/dev/null || install_package g++ "a C++ compiler"
  (cd "$repo" && uv pip install -q --compile-bytecode --python .venv -c constraints.txt -e ".${1:+[$1]}")
  # LightGBM's wheel links to the system's OpenMP library.
  "$venv/bin/python" -c 'import lightgbm' 2>/dev/null || install_package libgomp1 "OpenMP (libgomp or libomp)"
  echo "$wanted" >"$stamp"
}
