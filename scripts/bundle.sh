#!/usr/bin/env bash
# ./run bundle, after the build. Prints the archive's path.
#   bundle.sh [FOLDER]
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
prefix=$root/.env/main
out=${1:-$root/dist}
read -r _ version _ < <(lockstep --version)
name=lockstep-$version-linux-$(uname -m)

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
top=$work/$name
runtime=$top/runtime
mkdir -p "$top"/{bin,libexec} "$runtime"/{bin,lib/pmix,etc,share} "$out"

cp "$root"/build/{lockstep,lockstep-device-tests} "$prefix"/bin/{mpirun,prterun,prte,prted} \
  "$runtime/bin"
cp "$root/build/liblockstep_mpi.so" "$runtime/lib"
cp "$prefix"/lib/pmix/*.so "$runtime/lib/pmix"
cp "$prefix"/etc/*mca-params.conf "$runtime/etc"
cp -r "$prefix"/share/{openmpi,pmix,prte} "$runtime/share"
if [[ $(lockstep --version) == *cuda* ]]; then
  cp "$root/build/liblockstep_gpu.so" "$runtime/lib"
  patchelf --print-needed "$runtime/lib/liblockstep_gpu.so" | grep libcudart >"$runtime/cudart-name"
fi

# Whatever these load from the environment. That leaves out glibc and NVIDIA's libraries.
binaries() { find "$runtime/bin" "$runtime/lib" -type f -print0; }
binaries | LD_LIBRARY_PATH=$prefix/lib xargs -0 ldd |
  sed -n 's/.* => \(.*\) (0x.*/\1/p' | sort -u | while read -r library; do
  [[ $library != "$prefix"/* ]] || cp -Lf "$library" "$runtime/lib"
done

chmod -R u+w "$runtime"
while read -r -d '' file; do
  x86_64-conda-linux-gnu-strip "$file" 2>/dev/null
  # RPATH, unlike RUNPATH, wins over the LD_LIBRARY_PATH of a cluster's modules.
  patchelf --force-rpath --set-rpath \
    "\$ORIGIN/$(realpath --relative-to="${file%/*}" "$runtime/lib")" "$file"
done < <(binaries)

cp "$root/scripts/gpu_check.sh" "$runtime/bin/lockstep-gpu-check"
cp "$root/scripts/bundle_launcher.sh" "$top/libexec/launcher"
install -D -m 644 -t "$top/bench" "$root"/bench/{gpu,program,torch_{layers,model,solver,steps}}.py
# PyTorch does not bring it.
install -D -m 644 -t "$top/bench/yaml" "$prefix"/lib/python3.14/site-packages/yaml/*.py
for command in lockstep mpirun lockstep-gpu-check lockstep-benchmark; do
  ln -s ../libexec/launcher "$top/bin/$command"
done
cp -r "$root"/{configs,docs,README.md,LICENSE} "$top"
install -D -m 644 -t "$top/cluster" "$root"/cluster/*.yaml
# Where the program looks for them.
mkdir "$runtime/share/lockstep"
ln -s ../../../{configs,cluster} "$runtime/share/lockstep"

tar -C "$work" --owner=0 --group=0 -c "$name" | xz -T0 -3 >"$out/$name.tar.xz.partial"
mv "$out/$name.tar.xz"{.partial,}
echo "$out/$name.tar.xz"
