from pathlib import Path


def main(device):
    device.load(Path(__file__).with_suffix(".cu"))
    values = device.allocate(32, "i4")
    for _ in range(2):
        device.launch("increment", 1, 32, values)
