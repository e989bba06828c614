"""Usage: chat.py FOLDER. Chats with the language model that was exported to FOLDER."""

import sys

import numpy as np
from transformers import AutoTokenizer, TextStreamer

import modelc


def main(folder: str) -> None:
    tokenizer = AutoTokenizer.from_pretrained(folder)
    session = modelc.Session(modelc.compile(folder, context=2048, target="native"))
    messages = []
    for line in filter(None, map(str.strip, sys.stdin)):
        messages.append({"role": "user", "content": line})
        text = tokenizer.apply_chat_template(messages, add_generation_prompt=True, tokenize=False)
        prompt = tokenizer.encode(text, add_special_tokens=False)
        streamer, answer = TextStreamer(tokenizer), []
        for token in session.generate(prompt, max_tokens=256, temperature=0.3, top_p=0.9):
            answer.append(token)
            streamer.put(np.array([token]))
        streamer.end()
        messages.append({"role": "assistant", "content": tokenizer.decode(answer)})


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    try:
        main(sys.argv[1])
    except modelc.Error as error:
        sys.exit(f"error: {error}")
