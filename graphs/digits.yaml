# Reads a handwritten digit from a picture, and gives the probabilities of 0 to 9.
#   gengine run graphs/digits.yaml -i graphs/digit.png --top 3
# The digit should fill most of the picture's height, on plain paper of any colour or on none.
# scripts/train_digits.py made the weights from scikit-learn's digits. This graph gets 354 of
# the 360 digits that were held back from training right (98.3%).
gengine: 1
weights: digits.safetensors

inputs:
  picture: {type: uint8, shape: [bytes]}
nodes:
  # From the file to one row of 16 x 16 grey values. Transparent paper becomes a light grey, on
  # which white ink shows too.
  - {op: ImageDecoder, in: picture, out: pixels, pixel_format: Grayscale, background: [231]}
  - {op: Cast, in: pixels, out: grey, to: float32}
  - {op: Resize, in: grey, out: small, sizes: [16, 16, 1], mode: linear, antialias: 1}
  - {op: Reshape, in: small, out: flat, shape: [1, 256]}

  # Ink is what differs from the paper in the corner, on a scale from 0 to 1.
  - {op: Gather, in: flat, out: paper, axis: 1, indices: [0]}
  - {expr: abs(flat - paper), out: contrast}
  - {expr: "contrast / max(reduce_max(contrast), 1)", out: ink}

  # The network.
  - {expr: "relu(gemm(ink, hidden.weight, hidden.bias))", out: features}
  - {op: Gemm, in: [features, output.weight, output.bias], out: scores}
  - {op: Softmax, in: scores, out: probabilities}
outputs: [probabilities]
