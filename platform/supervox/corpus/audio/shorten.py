"""Shorten, the lossless coding inside many SPHERE files (Robinson 1994, CUED/F-INFENG/TR.156).

A stream is a series of commands, each but a few of which predicts a block of one channel and gives
the residuals in a Rice code. Nothing is written past the length that the SPHERE header states.
"""

import numpy as np

from supervox.arrays import Array
from supervox.errors import AudioError
from supervox.kernels.jit import inlined, kernel

_DIFF0, _DIFF1, _DIFF2, _DIFF3, _QUIT, _BLOCK_SIZE, _BIT_SHIFT, _LPC, _ZERO, _VERBATIM = range(10)
_WHOLE, _TRUNCATED, _DAMAGED, _OTHER_LENGTH = range(4)
_FAULTS = {
    _TRUNCATED: "truncated",
    _DAMAGED: "not decodable: a damaged shorten stream",
    _OTHER_LENGTH: "not decodable: its shorten stream is damaged, or not as long as its header says",
}
_SUBTYPES = {3: "PCM_16", 5: "PCM_16", 8: "ULAW"}
_MAX_BLOCK = 1 << 16
_MAX_HISTORY = 1024
_LPC_BITS = 5


def expand(stream: bytes, subtype: str, frames: int, channels: int) -> bytes:
    """Decode a stream into interleaved mu-law bytes, or 16-bit samples in the processor's byte order."""
    if len(stream) < 6 or not stream.startswith(b"ajkg"):
        raise AudioError(_FAULTS[_DAMAGED])
    # Ones end every code, so a reader that runs past the end soon stops.
    padded = stream[5:] + b"\xff" * (12 - (len(stream) - 5) % 4)
    words = np.frombuffer(padded, ">u4").astype(np.uint32)
    bits = 8 * (len(stream) - 5)
    (kind, stored_channels, block, order, means, skipped), at = _read_header(words)
    if stream[4] not in (1, 2) or kind not in _SUBTYPES:
        raise AudioError(f"shorten of version {stream[4]} and sample type {kind}, which is not supported")
    agrees = (_SUBTYPES[kind], stored_channels, skipped) == (subtype, channels, 0)
    if not (agrees and 0 < block <= _MAX_BLOCK and 0 <= order <= _MAX_HISTORY and 0 <= means <= _MAX_HISTORY):
        raise AudioError(_FAULTS[_DAMAGED])
    samples = np.empty((frames, channels), np.int16)
    history, recent = np.zeros((channels, max(3, order)), np.int64), np.zeros((channels, means), np.int64)
    if fault := _decode(words, at, bits, stream[4] == 2, subtype == "ULAW", block, history, recent, samples):
        raise AudioError(_FAULTS[fault])
    return (samples.astype(np.uint8) if subtype == "ULAW" else samples).tobytes()


@inlined
def _bits(words: Array, at: int, count: int) -> int:
    """Read up to 32 bits, of which the first is the highest."""
    word = min(at >> 5, len(words) - 2)
    window = np.int64(words[word]) << 32 | np.int64(words[word + 1])
    return (window >> (64 - (at & 31) - count - (count == 0))) & ((1 << count) - 1)  # type: ignore[return-value]


@inlined
def _unsigned(words: Array, at: int, width: int) -> tuple[int, int]:
    """Read a Rice code, with its high part in unary and then `width` low bits. Return it and the next position."""
    high = 0
    while not _bits(words, at + high, 1):
        high += 1
    at += high + 1
    return high << width | _bits(words, at, width), at + width


@inlined
def _signed(words: Array, at: int, width: int) -> tuple[int, int]:
    value, at = _unsigned(words, at, width + 1)
    return (value >> 1) ^ -(value & 1), at


@inlined
def _long(words: Array, at: int) -> tuple[int, int]:
    width, at = _unsigned(words, at, 2)
    return _unsigned(words, at, width) if width <= 32 else (-1, at)


@kernel
def _read_header(words: Array) -> tuple[Array, int]:
    fields, at = np.empty(6, np.int64), 0
    for field in range(6):
        fields[field], at = _long(words, at)
    return fields, at


@kernel
def _decode(
    words: Array, at: int, bits: int, rounds: bool, law: bool, size: int, history: Array, means: Array, out: Array
) -> int:
    """`history` and `means` hold each channel's last samples and its last blocks' means. Version 2 `rounds`."""
    past, channel, shift = history.shape[1], 0, 0
    done, values = np.zeros(len(history), np.int64), np.empty(past + _MAX_BLOCK, np.int64)
    while True:
        command, at = _unsigned(words, at, 2)
        if at > bits:
            return _TRUNCATED
        if command == _QUIT:
            return _WHOLE if done.min() == len(out) else _OTHER_LENGTH
        if command == _BLOCK_SIZE:
            size, at = _long(words, at)
        elif command == _BIT_SHIFT:
            shift, at = _unsigned(words, at, 2)
        elif command == _VERBATIM:
            count, at = _unsigned(words, at, 5)
            for _ in range(count):
                at = _unsigned(words, at, 8)[1]
        elif command > _VERBATIM or not 0 < size <= _MAX_BLOCK or shift > 32:
            return _DAMAGED
        elif done[channel] + size > len(out):
            return _OTHER_LENGTH
        else:
            block = values[: past + size]
            block[:past] = history[channel]
            at = _read_block(words, at, command, _offset(means[channel], rounds, shift), rounds, block, past)
            if at > bits:
                return _TRUNCATED
            if at < 0 or not _write(block[past:], shift, law, out[done[channel] :, channel]):
                return _DAMAGED
            history[channel] = block[size:]
            _note_mean(means[channel], block[past:], rounds, shift)
            done[channel] += size
            channel = (channel + 1) % len(history)


@kernel
def _read_block(words: Array, at: int, command: int, offset: int, rounds: bool, x: Array, past: int) -> int:
    """Fill `x` after its `past` samples. Returns the next position, or -1."""
    if command == _ZERO:
        x[past:] = 0
        return at
    width, at = _unsigned(words, at, 3)
    order, at = _unsigned(words, at, 2) if command == _LPC else (0, at)
    if width > 30 or order > past:
        return -1
    weights = np.empty(order, np.int64)
    for lag in range(order):
        weights[lag], at = _signed(words, at, _LPC_BITS)
    for t in range(past, len(x)):
        if command == _DIFF0:
            guess = offset
        elif command == _DIFF1:
            guess = x[t - 1]
        elif command == _DIFF2:
            guess = 2 * x[t - 1] - x[t - 2]
        elif command == _DIFF3:
            guess = 3 * (x[t - 1] - x[t - 2]) + x[t - 3]
        else:
            guess = rounds << _LPC_BITS
            for lag in range(order):
                guess += weights[lag] * (x[t - 1 - lag] - offset)
            guess = (guess >> _LPC_BITS) + offset
        residual, at = _signed(words, at, width)
        x[t] = guess + residual
    return at


@inlined
def _write(values: Array, shift: int, law: bool, out: Array) -> bool:
    """Store samples, or return False if a value is none. Mu-law is coded by rank, and shifted in amplitude."""
    for t in range(len(values)):
        value = values[t]
        if not law:
            if not -32768 >> shift <= value <= 32767 >> shift:
                return False
            out[t] = value << shift
            continue
        level = ~value if value < 0 else value
        if level >= 128:
            return False
        if shift:
            amplitude, segment = (level << shift) + 16, 0
            while amplitude >> segment >= 32 and segment < shift:
                segment += 1
            level = min(127, 16 * (segment - 1) + (amplitude >> segment))
        out[t] = (127 if value < 0 else 255) - level
    return True


@inlined
def _offset(means: Array, rounds: bool, shift: int) -> int:
    return _mean(means, rounds) >> shift * rounds if len(means) else 0


@inlined
def _note_mean(means: Array, block: Array, rounds: bool, shift: int) -> None:
    for at in range(len(means)):
        means[at] = means[at + 1] if at + 1 < len(means) else _mean(block, rounds) << shift * rounds


@inlined
def _mean(values: Array, rounds: bool) -> int:
    """Average as C divides, which is towards zero."""
    total: int = values.sum() + rounds * (len(values) // 2)
    return total // len(values) if total >= 0 else -(-total // len(values))
