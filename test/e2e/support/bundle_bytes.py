"""Changes a bundle's bytes, and mends its checksums."""

import struct

HEADER_BYTES = 64


def checksum(data):
    def mix(state, word):
        product = (state ^ word) * 0x9E3779B97F4A7C15 % 2**64
        return (product << 29 | product >> 35) % 2**64

    lanes, result = list(range(1, 9)), len(data)
    for index, (word,) in enumerate(struct.iter_unpack("<Q", data + bytes(64 - len(data) % 64))):
        lanes[index % 8] = mix(lanes[index % 8], word)
    for lane in lanes:
        result = mix(result, lane)
    return struct.pack("<Q", result)


def get_schedule(data):
    return data[HEADER_BYTES : HEADER_BYTES + struct.unpack_from("<Q", data, 16)[0]]


def seal(data):
    data = bytearray(data)
    data[32:40] = checksum(get_schedule(data))
    data[56:64] = checksum(data[:56])
    return bytes(data)
