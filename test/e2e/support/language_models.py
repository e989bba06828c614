"""Tiny language models in the folders that exporters write, and their greedy tokens."""

import json

import numpy as np
import onnx
from onnx import helper

from harness import floats, parse, reference_session

VOCABULARY = 100
PAST = '''float[batch_size, 2, past_sequence_length, 8] "past_key_values.0{0}.key",
    float[batch_size, 2, past_sequence_length, 8] "past_key_values.0{0}.value"'''
WEIGHTS = {
    "table": floats(VOCABULARY, 16),
    "places": floats(1024, 16),
    "head": floats(16, VOCABULARY),
    "heads": [0, 0, 2, 8],
    "joined": [0, 0, 16],
    "one": np.int64(1),
    "zero": np.int64(0),
    "hidden": np.float32(-1e9),
    **{name: floats(16, 16, seed=ord(name[1])) / 3 for name in ("wq", "wk", "wv", "wx", "wy")},
}


def _project(result, x, weight):
    return f"""{weight}_m = MatMul({x}, {weight})  {weight}_r = Reshape({weight}_m, heads)
        {result} = Transpose<perm=[0, 2, 1, 3]>({weight}_r)\n"""


def _attend(result, keys, values, mask):
    return f"""{result}_t = Transpose<perm=[0, 1, 3, 2]>({keys})  {result}_s = MatMul(q, {result}_t)
        {result}_w = Where({mask}, {result}_s, hidden)  {result}_p = Softmax({result}_w)
        {result}_h = MatMul({result}_p, {values})
        {result}_u = Transpose<perm=[0, 2, 1, 3]>({result}_h)
        {result} = Reshape({result}_u, joined)\n"""


def _self_attention(part, *, has_past=True):
    """From `input_ids` to `x` and `own`."""
    key, value = (f'"present.0{part}.{name}"' for name in ("key", "value"))
    text = "new = Shape<start=1>(input_ids)  count = Squeeze(new)\n"
    if has_past:
        text += f'was = Shape<start=2, end=3>("past_key_values.0{part}.key")  past = Squeeze(was)\n'
    else:
        text += "past = Identity(zero)\n"
    text += """total = Add(past, count)  at = Range(past, total, one)  all = Range(zero, total, one)
        axis = Constant<value_ints=[1]>()  column = Unsqueeze(at, axis)
        seen = LessOrEqual(all, column)
        e = Gather(table, input_ids)  p = Gather(places, at)  x = Add(e, p)\n"""
    text += _project("q", "x", "wq") + _project("k", "x", "wk") + _project("v", "x", "wv")
    for present, fresh in ((key, "k"), (value, "v")):
        old = present.replace("present", "past_key_values") + ", " if has_past else ""
        text += f"{present} = Concat<axis=2>({old}{fresh})\n"
    return text + _attend("own", key, value, "seen")


def save(folder, config, **models):
    folder.mkdir()
    for name, model in models.items():
        onnx.save(model, folder / f"{name}.onnx")
    for name, contents in config.items():
        (folder / f"{name}.json").write_text(json.dumps(contents))
    return folder


def decoder():
    return parse(
        f"""(int64[batch_size, sequence_length] input_ids, {PAST.format("")},
            int64[batch_size, total_sequence_length] attention_mask)
            => (logits, "present.0.key", "present.0.value") {{ {_self_attention("")}
            sum = Add(own, x)  logits = MatMul(sum, head) }}""",
        **WEIGHTS,
    )


def fused_decoder():
    """As onnxruntime-genai writes it: one operator attends, and the mask only gives the length."""
    return parse(
        f"""(int64[batch_size, sequence_length] input_ids,
            {PAST.format("").replace(", 8]", ", kv_cache_dim]")},
            int64[batch_size, total_sequence_length] attention_mask)
            => (logits, "present.0.key", "present.0.value") {{
            x = Gather(table, input_ids)  q = MatMul(x, wq)  k = MatMul(x, wk)  v = MatMul(x, wv)
            axis = Constant<value_ints=[1]>()  ones = ReduceSum<keepdims=0>(attention_mask, axis)
            last = Sub(ones, one)  ends = Cast<to=6>(last)
            size = Shape(attention_mask)  wide = Gather(size, one)  total = Cast<to=6>(wide)
            own, "present.0.key", "present.0.value" =
                com.microsoft.GroupQueryAttention<num_heads=2, kv_num_heads=2>(
                q, k, v, "past_key_values.0.key", "past_key_values.0.value", ends, total)
            sum = Add(own, x)  logits = MatMul(sum, head) }}""",
        **WEIGHTS,
    )


def encoder():
    return parse(
        """(int64[batch_size, encoder_sequence_length] input_ids,
            int64[batch_size, encoder_sequence_length] attention_mask) => (last_hidden_state) {
            e = Gather(table, input_ids)  last_hidden_state = Tanh(e) }""",
        table=floats(VOCABULARY, 16, seed=1),
    )


_CROSS = ['"present.0.encoder.key"', '"present.0.encoder.value"']
_OWN = 'logits, "present.0.decoder.key", "present.0.decoder.value"'
_IDS = """int64[batch_size, decoder_sequence_length] input_ids,
    int64[batch_size, encoder_sequence_length] encoder_attention_mask"""
_STATES = "float[batch_size, encoder_sequence_length, 16] encoder_hidden_states"
_CACHES = (
    PAST.format(".decoder") + ", " + PAST.format(".encoder").replace("past_seq", "encoder_seq")
)


def _cross_attention(key, value):
    return f"""axes = Constant<value_ints=[1, 2]>()  mask = Unsqueeze(encoder_attention_mask, axes)
        open = Cast<to=9>(mask)  {_attend("cross", key, value, "open")}
        both = Add(own, cross)  sum = Add(both, x)  logits = MatMul(sum, head)"""


def first_decoder():
    keys = _project(_CROSS[0], "encoder_hidden_states", "wx")
    values = _project(_CROSS[1], "encoder_hidden_states", "wy")
    return parse(
        f"""({_IDS}, {_STATES}) => ({_OWN}, {", ".join(_CROSS)}) {{
            {_self_attention(".decoder", has_past=False)}
                {keys} {values} {_cross_attention(*_CROSS)} }}""",
        **WEIGHTS,
    )


def later_decoder():
    cached = [name.replace("present", "past_key_values") for name in _CROSS]
    return parse(
        f"""({_IDS}, {_CACHES})
            => ({_OWN}) {{ {_self_attention(".decoder")} {_cross_attention(*cached)} }}""",
        **WEIGHTS,
    )


def merged_decoder():
    """The later side gives empty tensors for the encoder's caches, as Optimum's does."""
    first, later = first_decoder().graph, later_decoder().graph
    for name in (each.strip('"') for each in _CROSS):
        empty = helper.make_tensor("", onnx.TensorProto.FLOAT, [0, 2, 1, 8], [])
        later.node.append(helper.make_node("Constant", [], [name], value=empty))
        later.output.append(helper.make_empty_tensor_value_info(name))
    names = [output.name for output in first.output]
    sides = {
        side: helper.make_graph(graph.node, side, [], graph.output)
        for side, graph in (("else_branch", first), ("then_branch", later))
    }
    model = parse(
        f"""({_IDS}, {_STATES}, {_CACHES}, bool[1] use_cache_branch)
            => ({_OWN}, {", ".join(_CROSS)}) {{}}""",
        **WEIGHTS,
    )
    model.graph.node.append(helper.make_node("If", ["use_cache_branch"], names, **sides))
    return model


def last_logits(model, ids, **feed):
    """Of a decoder that reads the whole text at once, in ONNX Runtime."""
    session = reference_session(model)
    empty = np.zeros((1, 2, 0, 8), np.float32)
    known = {
        "input_ids": np.array([ids]),
        "attention_mask": np.ones((1, len(ids)), np.int64),
        **feed,
    }
    return session.run(
        ["logits"], {i.name: known.get(i.name, empty) for i in session.get_inputs()}
    )[0][0, -1]


def greedy(model, prompt, count, **feed):
    ids = list(prompt)
    for _ in range(count):
        ids.append(int(last_logits(model, ids, **feed).argmax()))
    return ids[len(prompt) :]
