"""The few nl80211 messages that a scan needs. pyroute2 encodes and decodes them.

The numbers are those of the kernel's linux/nl80211.h. pyroute2's own nl80211 classes would also parse each access
point's information elements. Those hold its SSID and other text of a stranger's, so they are not declared here.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from pyroute2.netlink import (
    CTRL_CMD_GETFAMILY,
    GENL_ID_CTRL,
    NLM_F_ACK,
    NLM_F_DUMP,
    NLM_F_REQUEST,
    NLMSG_DONE,
    ctrlmsg,
    genlmsg,
    nla,
    nlmsg,
)
from pyroute2.netlink.marshal import Marshal

GET_SCAN, TRIGGER_SCAN, NEW_SCAN_RESULTS, SCAN_ABORTED = 32, 33, 34, 35


class ScanMessage(genlmsg):
    nla_map = (
        (3, "IFINDEX", "uint32"),
        (44, "SCAN_FREQUENCIES", "Frequencies"),
        (45, "SCAN_SSIDS", "Probes"),
        (47, "BSS", "AccessPoint"),
    )

    class Frequencies(nla):
        nla_map = ((1, "MHZ", "uint32"),)

    class Probes(nla):
        nla_map = ((1, "ANY_NETWORK", "flag"),)  # an empty SSID, which every access point answers

    class AccessPoint(nla):
        nla_map = ((1, "BSSID", "l2addr"), (7, "SIGNAL_MBM", "int32"), (10, "SEEN_MS_AGO", "uint32"))


class _ScanMarshal(Marshal):
    msg_map = {GENL_ID_CTRL: ctrlmsg, NLMSG_DONE: nlmsg}  # noqa: RUF012
    default_message_class = ScanMessage


def messages_in(datagram: bytes) -> Iterator[Any]:
    return _ScanMarshal().parse(datagram)


def family_request(sequence: int) -> bytes:
    """Asks for the numbers that this kernel has given to nl80211 and to its groups of events."""
    name = [("CTRL_ATTR_FAMILY_NAME", "nl80211")]
    return _encoded(ctrlmsg(), GENL_ID_CTRL, CTRL_CMD_GETFAMILY, 0, sequence, name)


def family_and_scan_group(reply: Any) -> tuple[int, int]:
    groups = {
        group.get_attr("CTRL_ATTR_MCAST_GRP_NAME"): group.get_attr("CTRL_ATTR_MCAST_GRP_ID")
        for group in reply.get_attr("CTRL_ATTR_MCAST_GROUPS")
    }
    return reply.get_attr("CTRL_ATTR_FAMILY_ID"), groups["scan"]


def scan_request(family: int, sequence: int, interface: int, frequencies_mhz: Sequence[int]) -> bytes:
    """It sets no flag: a flush empties the list that the board roams by, and traffic aborts a low-priority scan."""
    attributes = [("IFINDEX", interface), ("SCAN_SSIDS", {"attrs": [("ANY_NETWORK", True)]})]
    if frequencies_mhz:
        attributes.append(("SCAN_FREQUENCIES", {"attrs": [("MHZ", each) for each in frequencies_mhz]}))
    return _encoded(ScanMessage(), family, TRIGGER_SCAN, NLM_F_ACK, sequence, attributes)


def results_request(family: int, sequence: int, interface: int) -> bytes:
    return _encoded(ScanMessage(), family, GET_SCAN, NLM_F_DUMP, sequence, [("IFINDEX", interface)])


def _encoded(
    message: Any, family: int, command: int, flags: int, sequence: int, attributes: Sequence[object]
) -> bytes:
    message["header"].update(type=family, flags=NLM_F_REQUEST | flags, sequence_number=sequence)
    message["cmd"], message["version"], message["attrs"] = command, 1, attributes
    message.encode()
    return bytes(message.data)
