#!/usr/bin/env bash
# Builds FOLDER/python: Debian's Python for armhf or arm64 under qemu-user, with the packages that install.sh picks.
# Usage: set-up.sh ARCHITECTURE FOLDER. It needs Debian 12, but not root.
set -euo pipefail
architecture=$1 folder=$2
checkout=$(cd "$(dirname "$0")/../.." && pwd)
root=$folder/root
mkdir -p "$folder"/{lists/partial,archives/partial,tools} "$root/proc"
touch "$folder/status"

packages=(python3 libstdc++6)
if [ "$architecture" = armhf ]; then
  packages+=(python3-numpy)
  machine=armv7l libraries=$root/usr/lib/arm-linux-gnueabihf
  emulator="qemu-arm -cpu cortex-a9 -E LD_LIBRARY_PATH=$libraries/blas:$libraries/lapack"
else
  machine=aarch64 emulator="qemu-aarch64 -cpu cortex-a72"
  # LiteRT reads this, and crashes on an x86 one.
  for core in $(seq 0 $(($(nproc --all) - 1))); do
    echo -e "processor\t: $core\nCPU implementer\t: 0x41\nCPU architecture: 8\nCPU part\t: 0xd08\n"
  done >"$root/proc/cpuinfo"
fi

foreign_apt() {
  apt-get -qq -o APT::Architecture="$architecture" -o APT::Architectures="$architecture" -o Dir::Cache="$folder" \
    -o Dir::State::lists="$folder/lists" -o Dir::State::status="$folder/status" -o Debug::NoLocking=1 "$@"
}
foreign_apt update
foreign_apt install --download-only --yes --no-install-recommends "${packages[@]}"
for package in "$folder"/archives/*.deb; do dpkg --extract "$package" "$root"; done

printf '#!/bin/sh\necho %s\n' "$architecture" >"$folder/tools/dpkg"
chmod +x "$folder/tools/dpkg"
PATH=$folder/tools:$checkout/.venv/bin:$PATH "$checkout/systemd/install.sh" --requirements >"$folder/requirements.txt"
pip=("$checkout/.tools/bin/python" -m pip install --quiet --no-compile --target "$folder/site" --python-version 3.11)
for glibc in $(seq 17 36); do pip+=(--platform "manylinux_2_${glibc}_$machine"); done
pip+=(--platform "manylinux2014_$machine" --only-binary :all:)
if [ "$architecture" = armhf ]; then
  # numpy is Debian's, which pip cannot see from here.
  "${pip[@]}" --no-deps "$(grep tflite "$folder/requirements.txt")"
  sed -i -E '/^(numpy|tflite)/d' "$folder/requirements.txt"
fi
"${pip[@]}" --requirement "$folder/requirements.txt"

cat >"$folder/python" <<SCRIPT
#!/bin/sh
exec $emulator -L $root -E PYTHONPATH="\$PYTHONPATH:$folder/site" $root/usr/bin/python3.11 "\$@"
SCRIPT
chmod +x "$folder/python"
