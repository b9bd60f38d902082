"""Tones in a noisy signal: spectrum, spectrogram, filters and autocorrelation."""

import numpy as np


def main(size=1_000_000, rate=8000):
    rng = np.random.default_rng(3)
    t = np.arange(size) / rate
    clean = np.sin(2 * np.pi * 440 * t) + 0.5 * np.sin(2 * np.pi * 1200 * t + 0.3)
    signal = clean + 0.8 * rng.standard_normal(t.size)
    signal -= signal.mean()

    spectrum = np.fft.rfft(signal * np.hanning(len(signal)))
    frequencies = np.fft.rfftfreq(len(signal), d=1 / rate)
    power = 20 * np.log10(np.abs(spectrum) + 1e-12)
    peaks = np.where((power[1:-1] > power[:-2]) & (power[1:-1] > power[2:]))[0] + 1
    strongest = peaks[np.argsort(power[peaks])[::-1][:2]]

    frames = np.lib.stride_tricks.sliding_window_view(signal, 256)[::128]
    spectrogram = np.abs(np.fft.rfft(frames * np.hamming(256), axis=1)) ** 2

    coefficients = np.fft.rfft(signal)
    coefficients[frequencies > 600] = 0
    low = np.fft.irfft(coefficients, n=len(signal))

    taps = np.sinc(2 * 600 / rate * (np.arange(51) - 25)) * np.blackman(51)
    filtered = np.convolve(signal, taps / taps.sum(), mode="same")

    autocorrelation = np.fft.ifft(np.abs(np.fft.fft(signal)) ** 2).real[:50]
    return {
        "tones": frequencies[strongest],
        "phases": np.angle(spectrum[strongest]),
        "mean spectrum": spectrogram.mean(axis=0),
        "difference": np.sqrt(np.mean((low - filtered) ** 2)),
        "crossings": np.sum(np.diff(np.sign(filtered)) != 0),
        "autocorrelation": autocorrelation / autocorrelation[0],
    }
