"""What the encoder's features say without the decoder."""
