#!/usr/bin/env bash
# Prints a folder with Debian's copy of the Fashion-MNIST files, or fails if apt does not serve it.
# It needs no root: the package is only downloaded and unpacked, inside the checkout.
set -euo pipefail

folder=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)/.env/fashion-mnist

if [[ ! -d $folder ]]; then
  command -v apt-get >/dev/null
  work=$folder.partial
  rm -rf "$work"
  mkdir -p "$work"/{lists/partial,cache}
  trap 'rm -rf "$work"' EXIT
  cd "$work"
  # A fresh machine has no package lists, and only root may update the system's.
  own_lists=(-o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work/cache")
  {
    apt-get -qq download dataset-fashion-mnist ||
      { apt-get -qq "${own_lists[@]}" update && apt-get -qq "${own_lists[@]}" download dataset-fashion-mnist; }
  } >/dev/null 2>&1
  dpkg-deb --extract dataset-fashion-mnist_*.deb unpacked
  mv unpacked/usr/share/datasets/fashion-mnist "$folder"
fi
echo "$folder"
