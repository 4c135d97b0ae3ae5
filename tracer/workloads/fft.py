"""Remove noise from a signal frame by frame, at three resolutions."""

from pathlib import Path

import numpy as np

SAMPLES, BLOCK = 8192, 64
FRAMES = (512, 2048, 8192)


def main(device):
    device.load(Path(__file__).with_suffix(".cu"))
    rng = np.random.default_rng(12)
    time = np.arange(SAMPLES)
    host = (np.sin(0.05 * time + 2e-5 * time**2) + rng.normal(0, 0.3, SAMPLES)).astype(np.float32)
    signal = device.to_device(host)

    def transform(frame, spare, roots):
        half = frame.shape[0] // 2
        for span in (1 << stage for stage in range(half.bit_length())):
            device.launch("butterfly", half // BLOCK, BLOCK, frame, spare, roots, half, span, half // span)
            frame, spare = spare, frame
        return frame, spare

    for n in FRAMES:
        roots, floor = device.to_device(np.exp(-2j * np.pi * np.arange(n // 2) / n)), 0.1 * n
        frame, spare = device.allocate(n, np.complex128), device.allocate(n, np.complex128)
        cleaned, expected = device.allocate(SAMPLES, np.float32), np.zeros(SAMPLES)
        for start in range(0, SAMPLES - n + 1, n // 2):
            device.launch("window", n // BLOCK, BLOCK, signal[start:], frame, n)
            frame, spare = transform(frame, spare, roots)
            device.launch("shrink", n // BLOCK, BLOCK, frame, floor)
            frame, spare = transform(frame, spare, roots)
            device.launch("overlap_add", n // BLOCK, BLOCK, frame, cleaned[start:], 1 / n)
            spectrum = np.fft.fft(host[start : start + n] * np.hanning(n + 1)[:-1])
            gain = np.maximum(0, 1 - floor / np.abs(spectrum) ** 2)
            expected[start : start + n] += np.fft.ifft(gain * spectrum).real
        np.testing.assert_allclose(device.download(cleaned), expected, atol=1e-5)
