"""JPEG 2000: the container, the codestream, and the decoders' common part."""
