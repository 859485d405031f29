"""Each device's bytes, written the slow and plain way, without any of the decoders' code.

A `csi` argument is [rx, tx, subcarrier] as a decoder should return it; the writers put the rotation back.
"""

import base64
import struct

import dpkt
import numpy as np

SENDER = "02:00:00:00:00:0a"
OTHER_SENDER = "02:00:00:00:00:0b"


def mirrored(lowest, highest):
    return [*range(-highest, -lowest + 1), *range(lowest, highest + 1)]


LEGACY, HT20, HT40, VHT80 = mirrored(1, 26), mirrored(1, 28), mirrored(2, 58), mirrored(2, 122)


def channel(seed, rx, tx, tones, limit=100):
    """Random whole numbers, so that every format stores them exactly."""
    real, imaginary = np.random.default_rng(seed).integers(-limit, limit + 1, (2, rx, tx, tones))
    return real + 1j * imaginary


def smooth_channel(seed, rx, tx, bins, limit=100):
    """Whole numbers from two paths, which vary slowly from bin to bin as a real channel does."""
    rng = np.random.default_rng(seed)
    phases, delays = rng.uniform(0, 1, (2, 2, rx, tx, 1))
    first, echo = np.exp(2j * np.pi * (phases - 0.03 * delays * np.array(bins)))
    return np.round(limit * (0.7 * first + 0.25 * echo))


def rotated(csi, bins, width_mhz):
    bins = np.array(bins)
    factors = {
        20: 1,
        40: np.where(bins > 0, 1j, 1),
        80: np.where(bins < -64, 1, -1),
        160: np.where((bins < -192) | ((bins >= 0) & (bins < 64)), 1, -1),
    }
    return csi * factors[width_mhz]


def _octets(address):
    return bytes.fromhex(address.replace(":", ""))


def _pack_bits(fields):
    """(value, bits) pairs, least significant bit first."""
    number = position = 0
    for value, bits in fields:
        number |= (int(value) % 2**bits) << position
        position += bits
    return number.to_bytes((position + 7) // 8, "little")


def wifi_frame(sender=SENDER):
    return b"\x88\x02\0\0" + b"\xff" * 6 + _octets(sender) + bytes(14)


def intel_matrix(csi, wide=False):
    csi = rotated(csi, range(-58, 59, 4), 40 if wide else 20)
    fields = []
    for tone in range(30):
        fields.append((0, 3))
        for value in csi[..., tone].ravel():
            fields += [(value.real, 8), (value.imag, 8)]
    return _pack_bits(fields)


def intel_other(code, body):
    return struct.pack(">HB", len(body) + 1, code) + body


def intel(
    csi,
    time_us=0,
    *,
    sender=None,
    wide=False,
    antennas=(0, 1, 2),
    rssi=(30, 0, 0),
    agc=20,
    lead=b"",
    extra=b"",
):
    """`antennas`: the physical antenna of each row of `csi`."""
    matrix = intel_matrix(csi, wide)
    order = sum(antenna << 2 * row for row, antenna in enumerate(antennas))
    fields = (time_us, *csi.shape[:2], *rssi, -127, agc, order, len(matrix), 0x900 if wide else 0x100)
    record = intel_other(0xBB, struct.pack("<I4x5BbBBHH", *fields) + lead + matrix + extra)
    return intel_other(0xC1, wifi_frame(sender)) + record if sender else record


def atheros_matrix(csi):
    if csi.shape[2] == 114:
        csi = rotated(csi, HT40, 40)
    return _pack_bits((part, 10) for value in csi.T.ravel() for part in (value.imag, value.real))


def atheros(csi, time_us=0, *, order="<", rssi=40, length_last=False, empty=False, claimed_tx=None):
    rx, tx, tones = csi.shape
    matrix, frame = b"" if empty else atheros_matrix(csi), wifi_frame()
    fields = (time_us, len(matrix), 2437, 0x80, tones == 114, tones, rx, claimed_tx or tx, rssi, len(frame))
    body = struct.pack(order + "QHH2x6B3xH", *fields) + matrix + frame
    length = struct.pack(order + "H", len(body))
    return body + length if length_last else length + body


def ax200_matrix(csi):
    """`csi` as stored: with its rotation and its pilots."""
    return np.stack([csi.imag, csi.real], axis=-1).astype("<i2").tobytes()


def feitcsi(csi, time_us=0, *, frame_format=2, rssi=(50, 50)):
    matrix, header = ax200_matrix(csi), bytearray(272)
    struct.pack_into("<I", header, 0, len(matrix))
    struct.pack_into("<BB4xI4xII6s", header, 46, *csi.shape, *rssi, _octets(SENDER))
    struct.pack_into("<II", header, 88, time_us, frame_format << 8)
    return bytes(header) + matrix


def iax(csi, time_us=0):
    record = feitcsi(csi, time_us)
    body = b"".join(struct.pack(">I", len(part)) + part for part in (record[:272], record[272:]))
    return struct.pack(">I", len(body)) + body


def nexmon_spectrum(values, bins, size):
    """[size] in the FFT's order, with junk where there is no signal in any kind of frame."""
    spectrum = np.zeros(size, complex)
    spectrum[[0, size // 2]] = 200
    spectrum[np.array(bins)] = values
    return spectrum


def nexmon(spectrum, *, chip=0x0065, core=0, stream=0, sequence=0, rssi=None, sender=SENDER, exponent=0):
    """One datagram. A chip with packed floats multiplies the values by 2 ** exponent."""
    if chip in (0x0003, 0x006A):
        exponent_bits, bits = (5, 8) if chip == 0x0003 else (6, 11)
        words = b"".join(
            _pack_bits(
                [
                    (exponent, exponent_bits),
                    (abs(z.imag), bits),
                    (z.imag < 0, 1),
                    (abs(z.real), bits),
                    (z.real < 0, 1),
                ]
            ).ljust(4, b"\0")
            for z in spectrum
        )
    else:
        words = np.stack([spectrum.real, spectrum.imag], axis=-1).astype("<i2").tobytes()
    chanspec = 0xC000 | {64: 2 << 11 | 36, 128: 3 << 11 | 38, 256: 4 << 11 | 42}[len(spectrum)]
    magic = b"\x11" * 4 if rssi is None else struct.pack("<HbB", 0x1111, rssi, 0x88)
    return (
        magic
        + _octets(sender)
        + struct.pack("<4H", sequence << 4, core | stream << 3, chanspec, chip)
        + words
    )


def ip_packet(payload, link_bytes=14):
    udp = dpkt.udp.UDP(sport=5500, dport=5500, ulen=8 + len(payload), data=payload)
    return bytes(link_bytes) + bytes(dpkt.ip.IP(src=b"\x0a" * 4, dst=b"\xff" * 4, p=17, data=udp))


def pcap_header(order="<", nanoseconds=False):
    return struct.pack(order + "IHH8xII", 0xA1B23C4D if nanoseconds else 0xA1B2C3D4, 2, 4, 2**18, 1)


def pcap_record(packet, time_us=0, order="<", nanoseconds=False):
    seconds, fraction = divmod(time_us, 10**6)
    return struct.pack(order + "4I", seconds, fraction * 1000**nanoseconds, len(packet), len(packet)) + packet


def pcapng_block(kind, body, order="<"):
    body += bytes(-len(body) % 4)
    length = struct.pack(order + "I", len(body) + 12)
    return struct.pack(order + "I", kind) + length + body + length


def pcapng_header(order="<", resolutions=(6,)):
    section = pcapng_block(0x0A0D0D0A, struct.pack(order + "IHHq", 0x1A2B3C4D, 1, 0, -1), order)
    interfaces = (
        struct.pack(order + "H2xIHH8sHHB7x", 1, 0, 2, 5, b"wlan0", 9, 1, code) for code in resolutions
    )
    return section + b"".join(pcapng_block(1, body, order) for body in interfaces)


def pcapng_record(packet, ticks=0, order="<", interface=0):
    fields = struct.pack(order + "5I", interface, *divmod(ticks, 2**32), len(packet), len(packet))
    return pcapng_block(6, fields + packet, order)


def esp32_field(values, bins, size, *, ascending):
    field = np.zeros(size, complex)
    field[np.array(bins) + (size // 2 if ascending else 0)] = values
    return field


def esp32(
    tones, time_us=0, *, firmware="esp-csi", secondary=0, wide=0, first_word=0, length=None, sender=SENDER
):
    """One line, from the [tone] values in the order of printing."""
    values = [int(part) for value in tones for part in (value.imag, value.real)]
    length, array = length or len(values), '"[' + ",".join(map(str, values)) + ']"'
    radio = f"{sender},-55,11,1,0,{wide},1,1,0,0,0,0,-96,0,6,{secondary},{time_us},0,47,0"
    radar = f"7,2026-01-01 10:00:00.000,0,unknown,{radio}"
    encoded = base64.b64encode(bytes(value % 256 for value in values)).decode()
    columns = {
        "esp-csi": f"7,{radio},{length},{first_word},{array}",
        "c5": f"7,{sender},-55,11,159,14,29,6,{time_us},44,0,{length},{first_word},{array}",
        "radar": f"{radar},20,5,{length},{first_word},{array.replace(',', ', ')}",
        "radar-without-gains": f"{radar},{length},{first_word},{array}",
        "radar-base64": f"{radar},20,5,{length},{first_word},{encoded}",
        "tool": f"AP,{radio.upper()},0,1.5,{length},[{' '.join(map(str, values))} ]",
    }
    return f"CSI_DATA,{columns[firmware]}\n".encode()


def radio_matrix(csi, bins):
    sizes = struct.pack("<4sB3Q4s", b"BBv2", 3, *csi.shape[::-1], b"CD@C")
    return np.array(bins, "<i2").tobytes() + sizes + csi.astype("<c16").tobytes()


def picoscenes(
    matrix, shape, device, time=1, *, version=4, frame_format=1, width_mhz=20, rssi=-60, unix_ns=0
):
    """`version` is that of both segments; from 5 on the frame has its newer header too."""

    def segment(name, body):
        return struct.pack(f"<IB{len(name)}sH", len(name) + 3 + len(body), len(name), name, version) + body

    rx, tx, tones = shape
    basic = struct.pack("<HQ", device, time) + struct.pack("<Q", unix_ns) * (version >= 4) + bytes(13)
    basic += struct.pack("bb", -95, rssi) + bytes(8 if version >= 5 else 3)
    csi = (
        struct.pack("<H", device)
        + bytes(version >= 4)
        + struct.pack("<bHQ", frame_format, width_mhz, 5180 * 10**6)
    )
    csi += bytes(9 * (version >= 5)) + struct.pack("<QIHBBB", 20 * 10**6, 312_500, tones, tx, rx, 0)
    csi += b"\x01\0" * (version >= 3) + b"\x24" + bytes(2 * (version >= 2)) + struct.pack("<I", len(matrix))
    segments = (
        segment(b"RxSBasic\0", basic) + segment(b"ExtraInfo\0", bytes(9)) + segment(b"CSI\0", csi + matrix)
    )
    if version >= 5:
        body = struct.pack("<HBH", 2, 3, 1) + segments + struct.pack("<I", len(wifi_frame())) + wifi_frame()
    else:
        body = struct.pack("<HB", 1, 3) + segments + wifi_frame()
    return struct.pack("<II", len(body) + 4, 0x20150315) + body
