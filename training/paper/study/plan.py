"""How large a study is."""

from dataclasses import dataclass

MAIN_TAPS, MAIN_SNR_DB = 3, 25  # those of the paper's Tables 1 and 2
SNRS_DB = (10, 15, 20, 25, 30, 35, 40)
FULL_EPOCHS = 500


@dataclass(frozen=True)
class Plan:
    train_blocks: int = 14_400  # an epoch: four fifths of the paper's 18,000
    validation_blocks: int = 1024
    test_blocks: int = 300  # at trained points, and again at unseen ones
    sweep_blocks: int = 50  # likewise, at each SNR: together, the paper's 100 pairs
    snrs_db: tuple[int, ...] = SNRS_DB
    other_taps: tuple[int, ...] = (5, 10, 30)
    timed_blocks: int = 100
    wavefix_epochs: int | None = None  # None for the default of `wavefix train`
    epochs: int = FULL_EPOCHS  # at most, for the paper's networks
    stop_when_level: bool = True
    seed: int = 0


QUICK = Plan(
    train_blocks=1280,
    validation_blocks=128,
    test_blocks=36,
    sweep_blocks=8,
    snrs_db=(15, 25, 35),
    timed_blocks=10,
    wavefix_epochs=3,
    epochs=2,
)
