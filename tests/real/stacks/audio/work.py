"""Finds the pitch of a stored tone with numba, librosa and torchaudio."""

import librosa
import numpy
import pitch
import soundfile
import torch
import torchaudio

soundfile.write("tone.flac", numpy.sin(2 * numpy.pi * 440 * numpy.arange(32000) / 32000), 32000)
signal, rate = soundfile.read("tone.flac", dtype="float32")
assert abs(pitch.crossings(signal) - 440) <= 1
peak = abs(librosa.stft(signal)).mean(1).argmax()
assert abs(librosa.fft_frequencies(sr=rate)[peak] - 440) < 16
smooth = torchaudio.functional.lowpass_biquad(torch.from_numpy(signal), rate, 2000)
assert abs(torchaudio.functional.detect_pitch_frequency(smooth, rate).median() - 440) < 10
