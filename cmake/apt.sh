# shellcheck shell=bash
# Sourced by the scripts that install packages. Each `want_*` call notes a Debian package if what
# it provides is missing, however that was installed; `install_wanted` installs them.

wanted=()

want_program() { # PROGRAM PACKAGE...
  command -v "$1" >/dev/null || wanted+=("${@:2}")
}

want_header() { # HEADER PACKAGE...
  printf '#if !__has_include(<%s>)\n#error\n#endif\n' "$1" |
    "${CXX:-c++}" -E -x c++ - >/dev/null 2>&1 || wanted+=("${@:2}")
}

want_package() { # PACKAGE
  [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$1" 2>/dev/null) == installed ]] ||
    wanted+=("$1")
}

want_clang() {
  want_program clang++-19 clang-19
  want_package libomp-19-dev
  want_package libclang-rt-19-dev
}

# Fetches the lists of packages, if that is possible. One unreachable source fails the update, yet
# the others may have all that is needed.
update_apt() {
  local apt=(apt-get -qq)
  ((EUID == 0)) || apt=(sudo "${apt[@]}")
  command -v apt-get >/dev/null && command -v "${apt[0]}" >/dev/null || return 0
  "${apt[@]}" update >&2 || true
}

install_wanted() {
  ((${#wanted[@]})) || return 0
  local packages=("${wanted[@]}") apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
  wanted=()
  if [[ -n ${ENCODING_OFFLINE:-} ]]; then
    command -v cmake >/dev/null && return # It will say what it cannot find.
    echo "Offline, and missing: ${packages[*]}" >&2
    return 1
  fi
  ((EUID == 0)) || apt=(sudo "${apt[@]}")
  if ! command -v apt-get >/dev/null || ! command -v "${apt[0]}" >/dev/null; then
    echo "Install these Debian packages, or your system's equivalents: ${packages[*]}" >&2
    return 1
  fi
  echo "Installing what is missing: ${packages[*]}" >&2
  update_apt
  "${apt[@]}" -o DPkg::Lock::Timeout=300 install -y --no-install-recommends "${packages[@]}" \
    >/dev/null
}
