"""What a damaged aircraft can still fly: its model, trims, envelopes, and networks for them."""
