"""Seeded random ONNX graphs, with the outputs that ONNX Runtime gives for them.

They are rich in the patterns that the optimiser fuses, in the spellings of several exporters and in
near misses of them, with intermediate values that are outputs too or have other readers.
"""
