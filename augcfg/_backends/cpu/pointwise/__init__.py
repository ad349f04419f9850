"""The interpreter of pointwise programs, which a kernel calls on each short run of pixels that it has made."""
