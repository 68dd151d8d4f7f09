"""Sizes past which input is refused. All lie well above real data."""

from tdar_tf.errors import InputError

ID_CHARACTERS = 1_000
TEXT_CHARACTERS = 1_000_000
LINE_BYTES = 8 * 2**20
FILE_BYTES = 100 * 2**30
WORKBOOK_BYTES = 2 * 2**30
SHEET_CELLS = 50_000_000
ROWS = 500_000_000
PACKING = 200
"""How many times its own size a file may unpack to, beyond `ALWAYS_UNPACKED` bytes. Reviews reach about 5."""
ALWAYS_UNPACKED = 32 * 2**20


def check_size(unpacked: int, packed: int, most: int = FILE_BYTES) -> None:
    if unpacked > most:
        raise InputError(f"It holds more than the limit of {most / 2**30:g} GiB. Split it into several files.")
    if unpacked > ALWAYS_UNPACKED + PACKING * packed:
        raise InputError(
            f"It unpacks to more than the limit of {PACKING} times its size. If it is real data, save it as plain CSV."
        )


def long_line() -> InputError:
    return InputError(
        f"A row is longer than the limit of {LINE_BYTES // 2**20} MiB. Look for a quote that is never closed."
    )
