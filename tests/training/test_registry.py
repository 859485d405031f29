import typer

from training.registry import EXAMPLES, FRONT_END_FOR_BOARDS, NETWORKS
from wavefix.commands.train import train


def test_the_command_offers_everything_that_is_registered():
    (app := typer.Typer()).command()(train)
    options = {option.name: option.type for option in typer.main.get_command(app).params}
    assert set(options["network"].choices) == set(NETWORKS)
    assert {*options["frontend"].choices, FRONT_END_FOR_BOARDS} == set(EXAMPLES)
