"""What `__array_namespace_info__` returns: the array API standard's inspection calls."""

import wootz.core as mx

_STANDARD_DTYPES = [
    "bool",
    *(f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)),
    "float32",
    "float64",
    "complex64",
]


class NamespaceInfo:
    """Every device has every dtype, so `device` changes no answer."""

    def capabilities(self) -> dict[str, bool | int]:
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": 64}

    def default_device(self) -> mx.Device:
        return mx.default_device()

    def devices(self) -> tuple[mx.Device, ...]:
        kinds = (mx.DeviceType.cpu, mx.DeviceType.gpu)
        return tuple(mx.Device(kind, i) for kind in kinds for i in range(mx.device_count(kind)))

    def default_dtypes(self, *, device: object = None) -> dict[str, mx.Dtype]:
        return {
            "real floating": mx.float32,
            "complex floating": mx.complex64,
            "integral": mx.int32,
            "indexing": mx.int32,
        }

    def dtypes(
        self, *, device: object = None, kind: str | tuple[str, ...] | None = None
    ) -> dict[str, mx.Dtype]:
        dtypes = {name: getattr(mx, name.replace("bool", "bool_")) for name in _STANDARD_DTYPES}
        return {
            name: dtype for name, dtype in dtypes.items() if not kind or mx.isdtype(dtype, kind)
        }
