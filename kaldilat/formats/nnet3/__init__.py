"""The network of an nnet3 acoustic model, in binary or text."""
