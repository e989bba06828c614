"""Reads the assembly of each of Mesa's compilers."""

from __future__ import annotations

import re
from collections.abc import Iterator

from .loops import Instruction


def _kind(operation: str, **patterns: str) -> str:
    """The first kind whose pattern the operation starts with."""
    return next(
        (kind for kind, form in patterns.items() if re.match(form, operation)), "arithmetic"
    )


def _group(pattern: str, text: str) -> str | None:
    found = re.search(pattern, text)
    return found[1] if found else None


def read_amd(listing: str) -> Iterator[Instruction]:
    for label, text in re.findall(r"(?m)^(?:(BB\d+):|\t([^;\n]+))", listing):
        kinds = [
            _kind(
                operation,
                matrix=r"v_s?wmma",
                packed=r"v_pk_fmac?_f16|v_(dual_)?dot",
                multiply_add=r"v_(dual_)?(fma|mad|mac)\w*_f(16|32)|v_fma_mix",
                memory=r"ds_|buffer_|global_|scratch_|flat_|image_|s_(buffer_)?load",
                other=r"(?!v_)",
            )
            for operation in text.split(" :: ")
            if operation
        ]
        ends = text.startswith(("s_branch", "s_endpgm"))
        yield Instruction(kinds, label or None, _group(r"branch\w* (BB\d+)", text), not ends)


def read_nvidia(listing: str) -> Iterator[Instruction]:
    for line in listing.splitlines():
        if label := _group(r"^block\S* \d+ (L\d+)", line):
            yield Instruction(place=label)
        elif line.startswith((" ", "@")):
            text = re.sub(r"^\s*(@\S+\s+)?([^=]*=\s+)?", "", line.partition("//")[0])
            kind = _kind(
                text,
                matrix=r"[hi]mma",
                packed=r"hfma2|idp",
                multiply_add=r"ffma",
                memory=r"ld|st|atom|tex|tld|su",
                other=r"bra|bar|bsync|bssy|bclear|break|exit|nop|warpsync|membar",
            )
            is_uniform = kind == "arithmetic" and re.match(r"\s*u[rp]", line)
            ends = "@" not in line and text.startswith(("exit", "bra pT"))
            target = _group(r"^bra.* (L\d+)", text)
            yield Instruction(["other" if is_uniform else kind], None, target, not ends)


def read_intel(listing: str) -> Iterator[Instruction]:
    for line in listing.splitlines():
        if label := _group(r"^(L\d+):", line):
            yield Instruction(place=label)
        elif text := _group(r"^(?:\(.*?\))?\s+([a-z].*)", line):
            kind = _kind(
                text,
                matrix=r"dpas",
                packed=r"dp4a|mad\S* +\(.*?\) +\S+:hf",
                multiply_add=r"mad\S* +\(.*?\) +\S+:f",
                other=r"sync|send\w*\.gtwy|while|break|cont|if|else|endif|halt|jmpi|goto|join|nop",
                memory=r"send|load|store",
            )
            yield Instruction([kind], target=_group(r"^while.* (L\d+)", text))


def read_adreno(listing: str) -> Iterator[Instruction]:
    for line in listing.splitlines()[1:]:
        if label := _group(r"^(l\d+):", line):
            yield Instruction(place=label)
        elif text := _group(r"^(?:\(\w+\) ?)*([a-z].*)", line):
            kind = _kind(
                text,
                packed=r"mad\.f16|dp[24]acc",
                multiply_add=r"mad\.f32",
                memory=r"ld|st|isam|sam|atomic",
                other=r"nop|br|bany|ball|jump|end|bar|fence|pred|get(one|last)|shp",
            )
            repeats = 1 + int(_group(r"\(rpt(\d+)\)", line) or 0)
            ends = text.startswith(("jump", "end"))
            yield Instruction([kind] * repeats, None, _group(r"#(l\d+)", text), not ends)


def read_mali(listing: str) -> Iterator[Instruction]:
    for index, text in enumerate(re.findall(r"(?m)^ +([A-Z].*)", listing)):
        kind = _kind(
            text,
            packed=r"FMA\.v2f16|IDPADD",
            multiply_add=r"FMA\.f32",
            memory=r"LD_|LOAD|STORE|ST_|LEA_|ATOM|TEX",
            other=r"BRANCH|NOP|BARRIER",
        )
        offset = _group(r"^BRANCH.*offset:(-?\d+)", text)
        yield Instruction([kind], index, index + 1 + int(offset) if offset else None)


def read_apple(listing: str) -> Iterator[Instruction]:
    """The log has the IR of each pass too, and other shaders, whose addresses start again."""
    shader = 0
    for address, text in re.findall(r"(?m)^ *([0-9a-f]+): [0-9a-f]+ +(\w.*)", listing):
        shader += address == "0"
        kind = _kind(
            text,
            packed=r"hfma",
            multiply_add=r"ffma",
            memory=r"\w*(load|store|atomic)|texture|image",
            other=r"jmp|while|if|else|break|pop_exec|wait|\w*barrier|stop|trap",
        )
        here, offset = int(address, 16), _group(r"^jmp\w* +(-?\d+)", text)
        yield Instruction([kind], (shader, here), (shader, here + int(offset)) if offset else None)


def read_videocore(listing: str) -> Iterator[Instruction]:
    """A line has two operations. None is fused, so an `fmul` and its `fadd` count as one."""
    for index, line in enumerate(listing.splitlines()):
        kinds = [
            _kind(text.strip(), multiply_add=r"fmul", memory=r".* tmu", other=r"fadd|b[u. ]|tmuwt")
            for text in line.split(";")[:2]
            if not text.strip().startswith("nop")
        ]
        # A branch counts bytes, from the end of its three delay slots.
        offset = _group(r"^bu?(?:\.\w+)? +(-?\d+)", line)
        yield Instruction(
            kinds or ["other"], index, index + 4 + int(offset) // 8 if offset else None
        )


def read_powervr(listing: str) -> Iterator[Instruction]:
    final = listing.rpartition("shader ir after passes:")[2]
    for label, text in re.findall(r"(?m)^ *(?:block (B\d+):|\d+: (.*))", final):
        kind = _kind(text, multiply_add=r".*: fmad ", memory=r".*backend: ", other=r".*ctrl: ")
        yield Instruction([kind] if text else [], label or None, _group(r"br\S* (B\d+)", text))
