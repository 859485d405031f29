"""`wavefix simulate`."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer

from firmware_bridge.errors import WavefixError
from wavefix.terminal import progress_bars, require_extra

FormatOption = Annotated[
    Literal["npz", "intel5300", "sigmf"],
    typer.Option(
        "--format", help="intel5300 is that card's own bytes; sigmf is raw IQ, all senders at once."
    ),
]
BoardsOption = Annotated[
    bool, typer.Option("--boards", help="Boards in the places of the senders, hearing a tag that is carried.")
]
TestPowerOption = Annotated[
    float, typer.Option(min=-40, max=40, help="dB more power in the test rows, as from another tag.")
]
TurningOption = Annotated[
    bool, typer.Option("--turning", help="Walks face where they go, and test points face any way.")
]
BodyLossOption = Annotated[
    float, typer.Option(min=0, max=40, help="dB that a body or a cart takes from the signals behind it.")
]
LiveOption = Annotated[
    Path | None,
    typer.Option(
        metavar="PORT",
        help="Write no survey, but be a live ESP32 at this path, carried wherever `wavefix survey` is "
        "recording into DIR. Takes --width, --depth, --senders and --seed. With --boards, be one at each "
        "of PORT-1, PORT-2 and so on.",
    ),
]


def simulate(
    output: Annotated[
        Path, typer.Option("--output", "--out", "-o", metavar="DIR", help="A new or empty folder.")
    ],
    width: Annotated[float, typer.Option(min=2, max=500, help="Of the floor, along x, in metres.")] = 15,
    depth: Annotated[float, typer.Option(min=2, max=500, help="Along y. Rooms are about 5 m square.")] = 10,
    senders: Annotated[
        int | None, typer.Option(min=1, max=128, help="On each floor. [default: 4; for sigmf 2]")
    ] = None,
    antennas: Annotated[int, typer.Option(min=1, max=3, help="Of the receiver.")] = 3,
    spacing: Annotated[float, typer.Option(min=0.05, help="Between training points, in metres.")] = 1,
    test_points: Annotated[int, typer.Option(min=0, help="At random places, on another day.")] = 40,
    packets: Annotated[
        int | None,
        typer.Option(min=1, max=10_000, help="Per sender and point. [default: 20; for sigmf 3 blocks]"),
    ] = None,
    file_format: FormatOption = "npz",
    floors: Annotated[int, typer.Option(min=1, max=64, help="All alike, numbered from 0.")] = 1,
    boards: BoardsOption = False,
    test_power: TestPowerOption = 0,
    turning: TurningOption = False,
    walked: Annotated[bool, typer.Option("--walked", help="Survey by walking, not at still points.")] = False,
    body_loss: BodyLossOption = 0,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    live: LiveOption = None,
) -> None:
    """Write a survey of a simulated building: training points, test points, a walk and zones.

    Example: wavefix simulate -o survey --format intel5300
    """
    from training.simulator.surveyor import SimulationPlan, simulate_survey

    usual_senders, usual_packets = (2, 3) if file_format == "sigmf" else (4, 20)
    senders, packets = senders or usual_senders, packets or usual_packets
    plan = SimulationPlan((width, depth), senders, antennas, spacing, test_points, packets, file_format, seed)
    plan = replace(plan, floors=floors, boards=boards, test_power_db=test_power)
    plan = replace(plan, turning=turning, walked=walked, body_loss_db=body_loss)
    if live:
        if floors > 1 or file_format != "npz":
            raise WavefixError("--live simulates ESP32s on one floor. Leave out --floors and --format.")
        require_extra("train", "simulate --live")
        from training.simulator.live import play_esp32

        play_esp32(live, output, plan)
        return
    with progress_bars() as progress:
        survey = simulate_survey(output, plan, partial(progress.track, description="Simulating"))
    print(survey)
