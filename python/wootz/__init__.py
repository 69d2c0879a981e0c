"""Lazy arrays for CPUs and NVIDIA GPUs, with the API of MLX. The arrays are in `wootz.core`."""

from wootz._alias import alias_mlx
from wootz._profile import Profile, profile

__all__ = ["Profile", "alias_mlx", "profile"]
