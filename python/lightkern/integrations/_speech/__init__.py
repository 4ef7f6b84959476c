"""What `ctc.build_decoder` is made of."""
