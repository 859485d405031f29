"""Files that are mistaken for captures, such as other programs' exports: what each is, and what to do."""

import re
from collections.abc import Collection

HOW_TO_CONVERT = (
    "Load it in Python and save it as a generic capture: "
    'numpy.savez("point.npz", csi=csi, subcarriers=bins, time_s=times, sender="hall"), '
    "where csi is complex and shaped [packet, rx, tx, subcarrier], bins are the signed subcarrier numbers, "
    "and times are in seconds. See docs/captures.md."
)
_UNPACK = "Unpack it, and give the captures inside. Of compressed files, only gzip is read directly."

# Containers can hold a device's records unchanged, so they must be ruled out before any decoder is tried.
_CONTAINERS = {
    rb"MATLAB \d\.\d MAT-file": (
        "a MATLAB file, not a capture. Give the device's own log that it was made from, if you have that. "
        f"If not, scipy.io.loadmat reads it (h5py, for version 7.3). {HOW_TO_CONVERT}"
    ),
    rb"\x89HDF\r\n": f"an HDF5 file, not a capture. {HOW_TO_CONVERT}",
    rb"\x93NUMPY": f"a single numpy array, which names no subcarriers, times or senders. {HOW_TO_CONVERT}",
    rb"PAR1\x15": f"a Parquet table, not a capture. {HOW_TO_CONVERT}",
    rb".{257}ustar[\0 ]": f"a tar archive. {_UNPACK}",
    rb"7z\xbc\xaf\x27\x1c": f"a 7-Zip archive. {_UNPACK}",
    rb"Rar!\x1a\x07": f"a RAR archive. {_UNPACK}",
    rb"\xfd7zXZ\0": f"compressed with xz. {_UNPACK}",
    rb"BZh[1-9]1AY&SY": f"compressed with bzip2. {_UNPACK}",
    rb"\x28\xb5\x2f\xfd": f"compressed with Zstandard. {_UNPACK}",
    rb"\x1f\x8b\x08": "compressed with gzip twice. Unpack it once with gunzip.",
}
# Text can be a device's log too, so these apply only once every decoder has declined. The first match counts.
_TEXTS = {
    rb'\s*\{[^\n]*"iq_hex"': (
        "a RuView recording (JSON lines), whose iq_hex holds an ESP32's signed bytes, imaginary part first. "
        + HOW_TO_CONVERT
    ),
    rb'\s*(\[\s*)?\{\s*"': f"JSON, as other programs export it. {HOW_TO_CONVERT}",
    rb"version https://git-lfs": "a Git LFS pointer that stands in for the real file. Run git lfs pull.",
    rb"(?i)\s*<(!doctype html|html)": "a web page. Download the raw file instead.",
}


def describe_container(head: bytes) -> str | None:
    """Name the container format that starts with these bytes, with the remedy; None if it is not a known one."""
    return _first_match(_CONTAINERS, head)


def describe_unrecognised(head: bytes) -> str:
    """Describe a file that no decoder recognises, with the remedy."""
    if described := _first_match(_TEXTS, head):
        return f"It is {described}"
    return (
        "Raw IQ samples must be uncompressed and have a suffix such as .cf32. "
        f"If this is another program's export of CSI, convert it. {HOW_TO_CONVERT}"
    )


def describe_zip(members: Collection[str]) -> str:
    """Describe a zip file that lacks a generic capture's `csi` array, with the remedy."""
    arrays = sorted(name.removesuffix(".npy") for name in members if name.endswith(".npy"))
    if "manifest.json" in members and "model.tflite" in members:
        return "a wavefix model, not a capture. Check the order of the arguments."
    if "xl/workbook.xml" in members:
        return "an Excel workbook. If it holds an ESP32's log, save it as CSV."
    if not arrays:
        return f"a zip archive. {_UNPACK}"
    if {"csi_data", "num_subcarriers"} <= set(arrays):
        return (
            "an ESPectre recording, whose csi_data holds an ESP32's signed bytes, imaginary part first. "
            + HOW_TO_CONVERT
        )
    shown = ", ".join(ascii(name[:40]) for name in arrays[:8])
    return f"another program's .npz: it has no array named csi, but has {shown}. {HOW_TO_CONVERT}"


def _first_match(descriptions: dict[bytes, str], head: bytes) -> str | None:
    return next((text for pattern, text in descriptions.items() if re.match(pattern, head, re.DOTALL)), None)
