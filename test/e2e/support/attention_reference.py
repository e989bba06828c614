"""ONNX's Attention in NumPy and float64, as its text has stood since the corrections to 1.21."""

import numpy as np

from harness import floats


def attend(q, k, v, mask=None, past_k=None, past_v=None, counts=None, **attributes):
    """The four outputs. The keywords are the node's attributes."""
    get, dtype, is_flat = attributes.get, q.dtype, q.ndim == 3
    if is_flat:
        q, k, v = (
            x.reshape(*x.shape[:2], get(f"{kind}_num_heads"), -1).swapaxes(1, 2)
            for x, kind in [(q, "q"), (k, "kv"), (v, "kv")]
        )
    first = 0
    if past_k is not None:
        k, v, first = (
            np.concatenate([past_k, k], 2),
            np.concatenate([past_v, v], 2),
            past_k.shape[2],
        )
    keys, values = (np.float64(x).repeat(q.shape[1] // k.shape[1], 1) for x in (k, v))
    scores = np.float64(q) @ keys.swapaxes(2, 3) * get("scale", q.shape[3] ** -0.5)
    cap = get("softcap", 0)
    capped = cap * np.tanh(scores / cap) if cap else scores

    bias, key = np.zeros(scores.shape), np.arange(k.shape[2])
    if mask is not None:
        bias[..., : mask.shape[-1]] += np.where(mask, 0, -np.inf) if mask.dtype == bool else mask
        bias[..., mask.shape[-1] :] = -np.inf
    if counts is not None:
        bias = np.where(key < counts[:, None, None, None], bias, -np.inf)
        first = counts[:, None, None, None] - q.shape[2]
    age = first + np.arange(q.shape[2])[:, None] - key
    left, right = (
        get("left_window_size", -1),
        0 if get("is_causal") else get("right_window_size", -1),
    )
    bias = np.where((left >= 0) & (age > left) | (right >= 0) & (-age > right), -np.inf, bias)

    logits, is_hidden = capped + bias, np.isneginf(bias).all(-1, keepdims=True)
    safe = np.where(is_hidden, 0, logits)
    powers = np.exp(safe - safe.max(-1, keepdims=True))
    weights = np.where(is_hidden, 0, powers / powers.sum(-1, keepdims=True))
    y = weights @ values
    y = y.swapaxes(1, 2).reshape(len(y), q.shape[2], -1) if is_flat else y
    stage = [scores, capped, logits, weights][get("qk_matmul_output_mode", 0)]
    return [y.astype(dtype), k, v, stage.astype(dtype)]


def standard_cases():
    """For each, the operands, the attributes and the number of outputs."""
    q, k, v = floats(2, 4, 13, 8) * 3, floats(2, 2, 13, 8, seed=1), floats(2, 2, 13, 6)
    past = floats(2, 2, 5, 8), floats(2, 2, 5, 6)
    padded = np.tri(13, dtype=bool) & (np.arange(13) >= np.reshape([0, 3], (2, 1, 1, 1)))
    bias = np.where(padded, floats(4, 13, 13), np.float32(-np.inf))
    flat = [x.swapaxes(1, 2).reshape(2, 13, -1) for x in (q, k, v)]
    used = [None] * 3 + [np.int64([4, 13])]
    causal = {"is_causal": 1}
    cases = {
        "softcap": ([q, k, v], {**causal, "softcap": 2.0}),
        "hidden rows": ([q, k, v, padded], {}),
        "hidden rows of a bias": ([q, k, v, bias], {"softcap": 5.0, "scale": 0.1}),
        "short mask": ([q, k, v, floats(13, 9)], {}),
        "past": ([q, k, v, None, *past], causal),
        "fixed cache": ([q[:, :, :1], k, v, *used], causal),
        "more queries than keys": ([q[:, :, :9], k, v, *used], causal),
        "three axes": (flat, {**causal, "q_num_heads": 4, "kv_num_heads": 2}),
        "window": ([q, k, v, None, *past], {"left_window_size": 3, "right_window_size": 1}),
        **{
            f"scores {mode}": ([q, k, v, bias], {"softcap": 2.0, "qk_matmul_output_mode": mode})
            for mode in range(4)
        },
    }
    return {
        name: (operands, attributes, 4 if "scores" in name else 3 if len(operands) == 6 else 1)
        for name, (operands, attributes) in cases.items()
    }
