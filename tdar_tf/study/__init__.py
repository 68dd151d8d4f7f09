"""Tuning, comparing, and the paper's experiments. TensorFlow loads with the first fit, after the input is checked."""
