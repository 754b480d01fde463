import pytest
import torch

from rspipe.core.errors import InstallationError, SettingError
from rspipe.training import loop
from rspipe.training.device import half_precision, open_device


@pytest.fixture
def two_cards(monkeypatch):
    """Card 0 is a V100, and card 1 an A100."""
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: ((7, 0), (8, 0))[device.index])


@pytest.mark.usefixtures("two_cards")
def test_the_chosen_card_decides_the_precision():
    assert [half_precision(torch.device("cuda", card)) for card in (0, 1)] == [torch.float16, torch.bfloat16]


@pytest.mark.usefixtures("two_cards")
def test_an_old_driver_gets_one_line(monkeypatch):
    def refuse(card):
        raise RuntimeError("The NVIDIA driver on your system is too old (found version 11040).\nPlease update it.")

    monkeypatch.setattr(torch.cuda, "set_device", refuse)
    with pytest.raises(InstallationError, match=r"device 1: The NVIDIA driver .* too old \(found version 11040\).$"):
        open_device(1)


def test_a_full_card_names_the_batch_size():
    class Start:
        def __getattr__(self, name):
            raise torch.OutOfMemoryError

    with pytest.raises(SettingError, match="cuda:1 is out of memory; lower the recipe's batch_size"):
        next(loop.fit(Start(), None, torch.device("cuda", 1)))
