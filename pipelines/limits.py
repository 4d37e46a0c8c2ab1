"""Limits on decoded size, checked from a file's header before anything is allocated."""

from pipelines.errors import InputError

MAX_PIXELS = 8192 * 8192
MAX_VOXELS = 8192 * 512 * 512
MAX_INFLATED_BYTES = 2**30


def check_size(rows: int, columns: int, slices: int = 1) -> None:
    if rows * columns > MAX_PIXELS:
        raise InputError(f"An image of {columns} × {rows} pixels is past the limit of {MAX_PIXELS:,} pixels.")
    if rows * columns * slices > MAX_VOXELS:
        raise InputError(
            f"A scan of {columns} × {rows} × {slices} voxels is past the limit of {MAX_VOXELS:,} voxels."
        )
