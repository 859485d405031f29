"""A simulated WiFi card: it turns a site's channels into packets, with a real card's errors."""

from functools import partial

import numpy as np

from edge.arrays import Complexes, Floats, Indices
from firmware_bridge.packets import Layout, Packets
from training.simulator.site import CARRIER_HZ, SimulatedSite

SENT_DBM, NOISE_DBM, _LEAST_SNR_DB = 15.0, -92.0, 3.0
_TIMING_ERROR_S = 50e-9
_GAIN_ERROR_DB, _ANTENNA_GAIN_DB, _DRIFT_DB = 0.5, 1.0, 1.0
_LOSS = 0.05
PACKETS_PER_S = 10


def sender_address(sender: int) -> str:
    return f"02:00:00:00:{(sender + 1) // 256:02x}:{(sender + 1) % 256:02x}"  # locally administered


def receiver_noise(shape: tuple[int, ...], rng: np.random.Generator) -> Complexes:
    return 10 ** (NOISE_DBM / 20) / np.sqrt(2) * rng.standard_normal((*shape, 2)).view(complex)[..., 0]


class Card:
    """Each antenna has its own fixed gain and phase; each packet a random phase, timing and gain.

    In `reverse` there is a card at each sender's place, and what moves is a tag. Packets then carry the
    address of the card that heard them.
    """

    def __init__(
        self, site: SimulatedSite, layout: Layout, rng: np.random.Generator, *, reverse: bool = False
    ) -> None:
        self._site, self._layout, self._rng, self._reverse = site, layout, rng, reverse
        self._offsets_hz = np.array(layout.subcarriers) * layout.spacing_hz
        senders = len(site.senders_xy)
        shape = (senders if reverse else 1, layout.rx, 1)
        antennas = 10 ** (rng.normal(0, _ANTENNA_GAIN_DB, shape) / 20) * np.exp(
            2j * np.pi * rng.random(shape)
        )
        self._antennas = np.broadcast_to(antennas, (senders, layout.rx, 1))
        self._drift_db = np.zeros(senders)
        self.floor, self.sent_dbm, self.body_loss_db = 0, SENT_DBM, 0.0

    def start_new_day(self) -> None:
        """Every sender's level drifts a little."""
        self._drift_db = self._rng.normal(0, _DRIFT_DB, len(self._drift_db))

    def record(self, xy: Floats, heading: Floats | float = 0.0) -> Packets:
        """One packet from each sender at each of xy [round, 2], `PACKETS_PER_S` rounds a second.

        heading: [round], in radians from the x axis.
        """
        rng, senders = self._rng, len(self._drift_db)
        poses = np.column_stack([xy, np.broadcast_to(heading, len(xy))])
        poses, place = np.unique(poses, axis=0, return_inverse=True)
        heard_from = partial(
            self._site.channels,
            floor=self.floor,
            reverse=self._reverse,
            heading=poses[:, 2],
            body_loss_db=self.body_loss_db,
        )
        channels = [
            heard_from(sender, poses[:, :2], self._layout.rx, self._offsets_hz) for sender in range(senders)
        ]
        sender: Indices = np.tile(np.arange(senders), len(xy))
        csi = np.stack(channels, axis=1)[place.ravel()].reshape(len(sender), self._layout.rx, -1)
        amplitude = 10 ** ((self.sent_dbm + self._drift_db[sender]) / 20)
        csi = csi * self._antennas[sender] * amplitude[:, None, None]
        level_dbm = 10 * np.log10(np.mean(np.abs(csi) ** 2, axis=(1, 2)))
        heard = np.flatnonzero((level_dbm > NOISE_DBM + _LEAST_SNR_DB) & (rng.random(len(csi)) > _LOSS))
        csi = csi[heard]
        late_s = rng.uniform(-_TIMING_ERROR_S, _TIMING_ERROR_S, (len(csi), 1, 1))
        csi *= np.exp(2j * np.pi * (rng.random((len(csi), 1, 1)) - late_s * self._offsets_hz))
        csi += receiver_noise(csi.shape, rng)
        power = np.mean(np.abs(csi) ** 2, axis=(1, 2))
        return Packets(
            self._layout,
            (csi / np.sqrt(power)[:, None, None])[:, :, None].astype(np.complex64),  # after the gain control
            (heard // senders + heard % senders / (4 * senders)) / PACKETS_PER_S,
            np.array([sender_address(index) for index in range(senders)])[sender[heard]],
            np.rint(10 * np.log10(power) + rng.normal(0, _GAIN_ERROR_DB, len(csi))).astype(np.float32),
            CARRIER_HZ,
        )
