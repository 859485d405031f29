"""An endless supply of training examples, made from a small survey."""
