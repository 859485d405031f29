import re

from tests.commands import wavefix
from training.registry import EXAMPLES, FRONT_END_FOR_BOARDS, NETWORKS


def test_the_command_offers_everything_that_is_registered():
    choices = dict(re.findall(r"--(frontend|network) \W([\w|-]+)", wavefix("train", "--help").stdout)[:2])
    assert set(choices["network"].split("|")) == set(NETWORKS)
    assert {*choices["frontend"].split("|"), FRONT_END_FOR_BOARDS} == set(EXAMPLES)
