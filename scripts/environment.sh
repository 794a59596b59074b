# shellcheck shell=bash
# Installs pinned conda environments inside the checkout. Sourced, with $root set to the checkout.

readonly micromamba_version=2.9.0-0
readonly micromamba_releases=https://github.com/mamba-org/micromamba-releases/releases/download

fail() {
  echo "error: $*" >&2
  exit 1
}

# download_checked URL SHA256 FILE: leaves FILE only if the checksum holds.
download_checked() {
  local url=$1 sha256=$2 file=$3
  mkdir -p "$(dirname "$file")"
  if command -v curl >/dev/null; then
    curl --fail --silent --show-error --location --output "$file.partial" "$url"
  else
    wget --quiet --output-document "$file.partial" "$url"
  fi || fail "cannot download $url"
  if [[ $(sha256sum <"$file.partial") != "$sha256  -" ]]; then
    rm "$file.partial"
    fail "$url does not have the expected SHA-256, $sha256"
  fi
  mv "$file.partial" "$file"
}

# Prints the path of micromamba, mamba or conda, and fetches the first if there is none.
package_manager() {
  local name platform sha256 file=${root:?}/.env/micromamba
  for name in micromamba mamba conda; do
    type -P "$name" && return
  done
  if [[ ! -x $file ]]; then
    [[ $(uname -sm) == "Linux x86_64" ]] ||
      fail "./run sets up x86-64 Linux only; docs/building.md shows the plain CMake build"
    platform=linux-64
    sha256=366cd9cd8be14df1ab8ed50352a82111082a36686b2d389fdb79a92c3fafb3e3
    download_checked \
      "${LOCKSTEP_MICROMAMBA_MIRROR:-$micromamba_releases}/$micromamba_version/micromamba-$platform" \
      "$sha256" "$file"
    chmod +x "$file"
  fi
  echo "$file"
}

# install_environment SPEC PREFIX: does nothing when PREFIX already holds SPEC.
install_environment() {
  local spec=$1 prefix=$2 manager stamp
  # An environment has its own path compiled in, so a moved checkout needs a new one.
  stamp="$prefix $(sha256sum <"$spec")"
  [[ -f $prefix/.installed && $(<"$prefix/.installed") == "$stamp" ]] && return
  manager=$(package_manager) || exit
  echo "Installing ${spec#"$root"/} into ${prefix#"$root"/}" >&2
  rm -rf "$prefix"
  mkdir -p "$root/.env"
  MAMBA_ROOT_PREFIX=$root/.env/mamba CONDA_PKGS_DIRS=$root/.env/packages PIP_NO_CACHE_DIR=1 \
    CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true \
    "$manager" env create --prefix "$prefix" --file "$spec" >"$prefix.log" 2>&1 || {
    cat "$prefix.log" >&2
    fail "$manager could not install $spec"
  }
  echo "$stamp" >"$prefix/.installed"
}
