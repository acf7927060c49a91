# A cascade: a small TFLite classifier answers, and a large ONNX one runs only where it is unsure.
# Put both models beside this file:
#   mobilenet_v2_1.0_224_quant.tflite  from https://github.com/google-coral/test_data
#   resnet50.onnx                      python bench/export.py graphs resnet50
# Then this gives the probabilities of ImageNet's 1,000 classes, and which model they are from:
#   gengine run graphs/cascade.yaml -i photo.jpg --top 3
gengine: 1

inputs:
  picture: {type: uint8, shape: [bytes]}
  threshold: {type: float32, shape: [], default: 0.6}
nodes:
  - {op: Call, graph: crop, in: picture, out: pixels}
  - {op: Call, graph: guess, in: pixels, out: first_guess}
  - {op: ReduceMax, in: first_guess, out: confidence, keepdims: 0}
  - {op: Less, in: [confidence, threshold], out: used_large}
  - {op: Partial, graph: look_closer, in: pixels, out: if_unsure}
  - {op: Partial, graph: accept, in: first_guess, out: if_sure}
  - {op: Switch, in: [used_large, if_unsure, if_sure], out: choice}
  - {op: Call, in: choice, out: probabilities}
outputs: [probabilities, used_large]

constants:
  short_side: [256, 256]
  square: [224, 224]
  zero: [0]
  one: [1]
  classes_end: [1001]
  unit: 1.0
  score_scale: 0.00390625
  mean: [123.675, 116.28, 103.53]
  deviation: [58.395, 57.12, 57.375]

subgraphs:
  small: {import: mobilenet_v2_1.0_224_quant.tflite}
  large: {import: resnet50.onnx}

  crop:
    inputs: [file]
    nodes:
      - {op: ImageDecoder, in: file, out: decoded}
      - {op: Cast, in: decoded, out: whole, to: float32}
      - {op: Resize, in: [whole, ~, ~, short_side], out: resized, axes: [0, 1],
         keep_aspect_ratio_policy: not_smaller, mode: linear, antialias: 1}
      - {op: CenterCropPad, in: [resized, square], out: centre, axes: [0, 1]}
      - {op: Unsqueeze, in: [centre, zero], out: pixels}
    outputs: [pixels]

  # The small model takes bytes and gives bytes, and its class 0 is "background".
  guess:
    inputs: [pixels]
    nodes:
      - {op: QuantizeLinear, in: [pixels, unit], out: bytes}
      - {op: Call, graph: small, in: bytes, out: scores}
      - {op: Slice, in: [scores, one, classes_end, one], out: classes}
      - {op: DequantizeLinear, in: [classes, score_scale], out: probabilities}
    outputs: [probabilities]

  accept:
    inputs: [probabilities]
    outputs: [probabilities]

  look_closer:
    inputs: [pixels]
    nodes:
      - {op: Sub, in: [pixels, mean], out: centred}
      - {op: Div, in: [centred, deviation], out: normal}
      - {op: Transpose, in: normal, out: planes, perm: [0, 3, 1, 2]}
      - {op: Call, graph: large, in: planes, out: logits}
      - {op: Softmax, in: logits, out: probabilities}
    outputs: [probabilities]
