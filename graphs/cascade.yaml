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
constants:
  mean: [123.675, 116.28, 103.53]
  deviation: [58.395, 57.12, 57.375]
nodes:
  - {op: ImageDecoder, in: picture, out: decoded}
  - {op: Cast, in: decoded, out: whole, to: float32}
  - {op: Resize, in: whole, out: resized, axes: [0, 1], sizes: [256, 256],
     keep_aspect_ratio_policy: not_smaller, mode: linear, antialias: 1}
  - {op: CenterCropPad, in: resized, out: centre, axes: [0, 1], shape: [224, 224]}
  - {op: Unsqueeze, in: centre, out: pixels, axes: [0]}

  # The small model is quantised. It takes the pixels as bytes, and its class 0 is "background".
  - {op: QuantizeLinear, in: [pixels, 1], out: bytes}
  - {op: Call, graph: small, in: bytes, out: scores, dequantize: true}
  - {op: Slice, in: scores, out: first_guess, starts: [1], ends: [1001], axes: [1]}
  - {op: ReduceMax, in: first_guess, out: confidence, keepdims: 0}
  - {expr: confidence < threshold, out: used_large}
  - op: If
    in: used_large
    out: probabilities
    then:
      nodes:
        - {expr: (pixels - mean) / deviation, out: normal}
        - {op: Transpose, in: normal, out: planes, perm: [0, 3, 1, 2]}
        - {op: Call, graph: large, in: planes, out: logits}
        - {op: Softmax, in: logits, out: second_guess}
      outputs: [second_guess]
    else: {outputs: [first_guess]}
outputs: [probabilities, used_large]

subgraphs:
  small: {import: mobilenet_v2_1.0_224_quant.tflite}
  large: {import: resnet50.onnx}
