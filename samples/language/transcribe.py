"""Usage: transcribe.py FOLDER FILE.wav. Prints the English speech, with the Whisper in FOLDER."""

import sys

import numpy as np
import scipy.io.wavfile
import scipy.signal
from transformers import WhisperProcessor

import modelc

RATE = 16_000
WINDOW = 30 * RATE
START = ["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"]


def main(folder: str, path: str) -> None:
    rate, samples = scipy.io.wavfile.read(path)
    mono = samples.reshape(len(samples), -1).mean(axis=1)
    mono -= mono.mean()
    sound = scipy.signal.resample_poly(mono / max(np.abs(mono).max(), 1e-9), RATE, rate)

    processor = WhisperProcessor.from_pretrained(folder)
    session = modelc.Session(modelc.compile(folder, context=448, target="native"))
    prompt = processor.tokenizer.convert_tokens_to_ids(START)
    for start in range(0, len(sound), WINDOW):
        features = processor(sound[start : start + WINDOW], sampling_rate=RATE, return_tensors="np")
        inputs = {"input_features": features.input_features}
        tokens = list(session.generate(prompt, max_tokens=440, inputs=inputs))
        print(processor.tokenizer.decode(tokens).strip(), flush=True)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    try:
        main(*sys.argv[1:])
    except (modelc.Error, OSError, ValueError) as error:
        sys.exit(f"error: {error}")
