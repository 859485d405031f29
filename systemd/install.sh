#!/bin/sh
# Installs or upgrades wavefix on Debian 12 armhf, or Debian 12 or 13 arm64, from this checkout.
#
#   sudo systemd/install.sh [MODEL]      settings, extras and queued events are kept
#   systemd/install.sh --requirements    only lists the Python packages for this system
#
# DESTDIR puts every file under another root; EXTRAS names more Python packages, such as "sigmf pyzmq" for IQ.
set -eu
umask 022
checkout=$(cd "$(dirname "$0")/.." && pwd)
fail() { echo "install.sh: $*" >&2; exit 1; }

# Not uname, nor pip's markers: a 32-bit system on a 64-bit kernel reports the kernel's architecture.
architecture=$(dpkg --print-architecture)
case "$architecture" in
  armhf) debian=python3-numpy venv=--system-site-packages runtime=tflite-runtime ;;
  arm64 | amd64) debian='' venv='' runtime=ai-edge-litert ;;
  *) fail "there is no TFLite runtime for $architecture. Use armhf or arm64." ;;
esac

requirements() {
  python3 - "$checkout/pyproject.toml" "$runtime" <<'PYTHON'
import sys, tomllib
with open(sys.argv[1], "rb") as file:
    for line in tomllib.load(file)["project"]["dependencies"]:
        requirement, _, marker = line.partition(";")
        if "armv7l" not in marker or ("== 'armv7l'" in marker) == (sys.argv[2] == "tflite-runtime"):
            print(requirement)
PYTHON
}
if [ "${1:-}" = --requirements ]; then requirements; exit; fi

model=${1:-}
[ -z "$model" ] || [ -f "$model" ] || fail "$model: no such file."
[ -n "${DESTDIR:-}" ] || [ "$(id -u)" = 0 ] || fail "run it with sudo."
home=${DESTDIR:-}/opt/wavefix settings=${DESTDIR:-}/etc/wavefix units=${DESTDIR:-}/etc/systemd/system

apt-get update -qq
# shellcheck disable=SC2086
apt-get install -y -qq --no-install-recommends python3-venv iw iproute2 rfkill $debian
[ "$architecture" != armhf ] || python3 -c 'import sys; sys.exit(sys.version_info[:2] != (3, 11))' ||
  fail "the 32-bit TFLite runtime needs Python 3.11, as in Debian 12."

# The new version is built beside the old one, which keeps running until the new one is known to work.
mkdir -p "$home" "$settings" "$units"
release=$(mktemp -d "$home/release.XXXXXX")
trap 'rm -rf "$release"' EXIT
chmod 755 "$release"
# shellcheck disable=SC2086
python3 -m venv $venv "$release"
requirements >"$release/requirements.txt"
# shellcheck disable=SC2086
printf '%s\n' ${EXTRAS:-} | cat - "$home/current/extras.txt" 2>/dev/null | sort -u >"$release/extras.txt"
"$release/bin/pip" install --quiet --requirement "$release/requirements.txt" --requirement "$release/extras.txt"
"$release/bin/pip" install --quiet --no-deps "$checkout"
install "$checkout/systemd/arm-radio.sh" "$release/"
(cd / && "$release/bin/python" -c 'import edge.daemon.roles')
if [ -n "$model" ]; then
  "$release/bin/python" -I -c 'import pathlib, sys, edge.loading as loading
try: loading.load_model(pathlib.Path(sys.argv[1]))
except Exception as error: sys.exit(f"install.sh: {error}")' "$model"
  install -m 644 "$model" "$settings/.site.wavefix"
  mv "$settings/.site.wavefix" "$settings/site.wavefix"
fi

for file in wavefix.toml radio.conf; do
  [ -e "$settings/$file" ] || install -m 644 "$checkout/systemd/$file" "$settings/"
done
install -m 644 "$checkout"/systemd/*.service "$units/"
ln -sfn "$(basename "$release")" "$home/.next"
mv -T "$home/.next" "$home/current"
trap - EXIT
mkdir -p "${DESTDIR:-}/usr/local/bin"
ln -sf "$home/current/bin/wavefix" "${DESTDIR:-}/usr/local/bin/"

systemctl daemon-reload
systemctl enable wavefix
systemctl try-restart wavefix
find "$home" -maxdepth 1 -name 'release.*' ! -samefile "$release" -exec rm -rf {} +
echo "Installed. Edit $settings/wavefix.toml, and check it: sudo wavefix doctor --config $settings/wavefix.toml"
echo "Then: sudo systemctl restart wavefix"
