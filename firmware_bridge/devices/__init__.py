"""One decoder per device: bytes in, packets out, whatever carried the bytes."""
