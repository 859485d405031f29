#!/bin/sh
# Makes the card report CSI, or ready to scan. Settings come from the environment: see radio.conf.
set -euf
: "${RADIO:=none}" "${INTERFACE:=wlan0}" "${CHANNEL:=}"

monitor() {
  [ -n "$CHANNEL" ] || return 0
  ip link set "$INTERFACE" down
  iw dev "$INTERFACE" set type monitor
  ip link set "$INTERFACE" up
  iw dev "$INTERFACE" set channel "$CHANNEL" "${WIDTH:-HT20}"
}

case "$RADIO" in
  none) ;;
  wifi)
    # Scanning needs only an interface that is up. Its mode and its connection are left as they are.
    rfkill unblock wifi || true  # some kernels have no rfkill
    ip link set "$INTERFACE" up
    ;;
  intel5300)
    modprobe -r iwldvm iwlwifi  # with mac80211, unless another card is using it
    # shellcheck disable=SC2086  # several options are several words
    modprobe iwlwifi ${DRIVER_OPTIONS:-connector_log=0x5}
    # The firmware loads after modprobe returns.
    for _ in 1 2 3 4 5 6 7 8 9 10; do ip link show "$INTERFACE" >/dev/null 2>&1 && break || sleep 1; done
    monitor
    ;;
  atheros)
    chgrp dialout /dev/CSI_dev
    chmod g+r /dev/CSI_dev
    monitor
    ;;
  nexmon)
    # shellcheck disable=SC2086
    parameters=$(makecsiparams -c "${CHANNEL:?set CHANNEL in radio.conf}/${WIDTH:-20}" ${NEXMON_OPTIONS:--C 1 -N 1})
    ip link set "$INTERFACE" up
    nexutil "-I$INTERFACE" -s500 -b -l34 "-v$parameters"
    ip link show mon0 >/dev/null 2>&1 || iw dev "$INTERFACE" interface add mon0 type monitor
    ip link set mon0 up
    ;;
  *)
    echo "RADIO is '$RADIO', but must be none, wifi, intel5300, nexmon or atheros." >&2
    exit 1
    ;;
esac
