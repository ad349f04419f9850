"""Picture files other than JPEG and JPEG 2000, and what all decoders of stills share."""
