# Reads a handwritten digit from a picture, and gives the probabilities of 0 to 9.
#   gengine run graphs/digits.yaml -i graphs/digit.png --top 3
# The digit should fill most of the picture's height, on plain paper of any colour or on none.
# scripts/train_digits.py made the weights from scikit-learn's digits. This graph gets 354 of
# the 360 digits that were held back from training right (98.3%).
gengine: 1
weights: digits.safetensors

inputs:
  picture: {type: uint8, shape: [bytes]}
constants:
  size:   {type: int64, value: [16, 16, 1]}
  row:    {type: int64, value: [1, 256]}
  corner: {type: int64, value: [0]}
  one:    {type: float32, value: 1}
nodes:
  # From the file to one row of 16 x 16 grey values. Transparent paper becomes a light grey, on
  # which white ink shows too.
  - {op: ImageDecoder, in: picture, out: pixels, pixel_format: Grayscale, background: [231]}
  - {op: Cast, in: pixels, out: grey, to: float32}
  - {op: Resize, in: [grey, ~, ~, size], out: small, mode: linear, antialias: 1}
  - {op: Reshape, in: [small, row], out: flat}

  # Ink is what differs from the paper in the corner, on a scale from 0 to 1.
  - {op: Gather, in: [flat, corner], out: paper, axis: 1}
  - {op: Sub, in: [flat, paper], out: difference}
  - {op: Abs, in: difference, out: contrast}
  - {op: ReduceMax, in: contrast, out: strongest}
  - {op: Max, in: [strongest, one], out: scale}
  - {op: Div, in: [contrast, scale], out: ink}

  # The network.
  - {op: Gemm, in: [ink, hidden.weight, hidden.bias], out: sums}
  - {op: Relu, in: sums, out: features}
  - {op: Gemm, in: [features, output.weight, output.bias], out: scores}
  - {op: Softmax, in: scores, out: probabilities}
outputs: [probabilities]
