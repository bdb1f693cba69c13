"""Describes other libraries' arrays as `ArrayView`s, without copying them or asking a device."""
