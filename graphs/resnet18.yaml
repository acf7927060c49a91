# ResNet-18: from a picture file to the probabilities of ImageNet's 1,000 classes.
# The weights are model.safetensors of timm/resnet18.a1_in1k on Hugging Face, unchanged:
#   gengine run graphs/resnet18.yaml --weights model.safetensors -i photo.jpg --top 5
gengine: 1
weights: resnet18.safetensors

inputs:
  picture: {type: uint8, shape: [bytes]}
nodes:
  - {op: Call, graph: preprocess, in: picture, out: image}

  - {op: Conv, in: [image, conv1.weight], out: stem, strides: [2, 2], pads: [3, 3, 3, 3]}
  - {op: BatchNormalization, out: normal,
     in: [stem, bn1.weight, bn1.bias, bn1.running_mean, bn1.running_var]}
  - {op: Relu, in: normal, out: active}
  - {op: MaxPool, in: active, out: x0, kernel_shape: [3, 3], strides: [2, 2], pads: [1, 1, 1, 1]}

  # 64 channels of 56 x 56
  - {op: Call, graph: block, name: layer1.0, out: x1, in: [x0,
      layer1.0.conv1.weight, layer1.0.bn1.weight, layer1.0.bn1.bias,
      layer1.0.bn1.running_mean, layer1.0.bn1.running_var,
      layer1.0.conv2.weight, layer1.0.bn2.weight, layer1.0.bn2.bias,
      layer1.0.bn2.running_mean, layer1.0.bn2.running_var]}
  - {op: Call, graph: block, name: layer1.1, out: x2, in: [x1,
      layer1.1.conv1.weight, layer1.1.bn1.weight, layer1.1.bn1.bias,
      layer1.1.bn1.running_mean, layer1.1.bn1.running_var,
      layer1.1.conv2.weight, layer1.1.bn2.weight, layer1.1.bn2.bias,
      layer1.1.bn2.running_mean, layer1.1.bn2.running_var]}

  # 128 channels of 28 x 28
  - {op: Call, graph: halving_block, name: layer2.0, out: x3, in: [x2,
      layer2.0.conv1.weight, layer2.0.bn1.weight, layer2.0.bn1.bias,
      layer2.0.bn1.running_mean, layer2.0.bn1.running_var,
      layer2.0.conv2.weight, layer2.0.bn2.weight, layer2.0.bn2.bias,
      layer2.0.bn2.running_mean, layer2.0.bn2.running_var,
      layer2.0.downsample.0.weight, layer2.0.downsample.1.weight, layer2.0.downsample.1.bias,
      layer2.0.downsample.1.running_mean, layer2.0.downsample.1.running_var]}
  - {op: Call, graph: block, name: layer2.1, out: x4, in: [x3,
      layer2.1.conv1.weight, layer2.1.bn1.weight, layer2.1.bn1.bias,
      layer2.1.bn1.running_mean, layer2.1.bn1.running_var,
      layer2.1.conv2.weight, layer2.1.bn2.weight, layer2.1.bn2.bias,
      layer2.1.bn2.running_mean, layer2.1.bn2.running_var]}

  # 256 channels of 14 x 14
  - {op: Call, graph: halving_block, name: layer3.0, out: x5, in: [x4,
      layer3.0.conv1.weight, layer3.0.bn1.weight, layer3.0.bn1.bias,
      layer3.0.bn1.running_mean, layer3.0.bn1.running_var,
      layer3.0.conv2.weight, layer3.0.bn2.weight, layer3.0.bn2.bias,
      layer3.0.bn2.running_mean, layer3.0.bn2.running_var,
      layer3.0.downsample.0.weight, layer3.0.downsample.1.weight, layer3.0.downsample.1.bias,
      layer3.0.downsample.1.running_mean, layer3.0.downsample.1.running_var]}
  - {op: Call, graph: block, name: layer3.1, out: x6, in: [x5,
      layer3.1.conv1.weight, layer3.1.bn1.weight, layer3.1.bn1.bias,
      layer3.1.bn1.running_mean, layer3.1.bn1.running_var,
      layer3.1.conv2.weight, layer3.1.bn2.weight, layer3.1.bn2.bias,
      layer3.1.bn2.running_mean, layer3.1.bn2.running_var]}

  # 512 channels of 7 x 7
  - {op: Call, graph: halving_block, name: layer4.0, out: x7, in: [x6,
      layer4.0.conv1.weight, layer4.0.bn1.weight, layer4.0.bn1.bias,
      layer4.0.bn1.running_mean, layer4.0.bn1.running_var,
      layer4.0.conv2.weight, layer4.0.bn2.weight, layer4.0.bn2.bias,
      layer4.0.bn2.running_mean, layer4.0.bn2.running_var,
      layer4.0.downsample.0.weight, layer4.0.downsample.1.weight, layer4.0.downsample.1.bias,
      layer4.0.downsample.1.running_mean, layer4.0.downsample.1.running_var]}
  - {op: Call, graph: block, name: layer4.1, out: x8, in: [x7,
      layer4.1.conv1.weight, layer4.1.bn1.weight, layer4.1.bn1.bias,
      layer4.1.bn1.running_mean, layer4.1.bn1.running_var,
      layer4.1.conv2.weight, layer4.1.bn2.weight, layer4.1.bn2.bias,
      layer4.1.bn2.running_mean, layer4.1.bn2.running_var]}

  - {op: GlobalAveragePool, in: x8, out: pooled}
  - {op: Flatten, in: pooled, out: features}
  - {op: Gemm, in: [features, fc.weight, fc.bias], out: scores, transB: 1}
  - {op: Softmax, in: scores, out: probabilities}
outputs: [probabilities]

constants:
  # ImageNet's mean and deviation of red, green and blue, from 0 to 255.
  mean:      [123.675, 116.28, 103.53]
  deviation: [58.395, 57.12, 57.375]

subgraphs:
  # As the weights expect: a bicubic resize of the short side to 235, then the central 224 x 224.
  preprocess:
    inputs: [file]
    nodes:
      - {op: ImageDecoder, in: file, out: pixels}
      - {op: Cast, in: pixels, out: large, to: float32}
      - {op: Resize, in: large, out: small, axes: [0, 1], sizes: [235, 235],
         keep_aspect_ratio_policy: not_smaller,
         mode: cubic, cubic_coeff_a: -0.5, antialias: 1, exclude_outside: 1}
      - {op: CenterCropPad, in: small, out: square, axes: [0, 1], shape: [224, 224]}
      - {expr: (square - mean) / deviation, out: normal}
      - {op: Transpose, in: normal, out: planes, perm: [2, 0, 1]}
      - {op: Unsqueeze, in: planes, out: image, axes: [0]}
    outputs: [image]

  # The residual block. Each convolution has its weights (w), and the scale (s), bias (b), mean (m)
  # and variance (v) of the normalisation after it.
  block:
    inputs: [x, w1, s1, b1, m1, v1, w2, s2, b2, m2, v2]
    nodes:
      - {op: Conv, in: [x, w1], out: conv1, pads: [1, 1, 1, 1]}
      - {op: BatchNormalization, in: [conv1, s1, b1, m1, v1], out: normal1}
      - {op: Relu, in: normal1, out: active}
      - {op: Conv, in: [active, w2], out: conv2, pads: [1, 1, 1, 1]}
      - {op: BatchNormalization, in: [conv2, s2, b2, m2, v2], out: normal2}
      - {expr: relu(normal2 + x), out: y}
    outputs: [y]

  # The same at half the height and width, so the shortcut needs a convolution too.
  halving_block:
    inputs: [x, w1, s1, b1, m1, v1, w2, s2, b2, m2, v2, w3, s3, b3, m3, v3]
    nodes:
      - {op: Conv, in: [x, w1], out: conv1, pads: [1, 1, 1, 1], strides: [2, 2]}
      - {op: BatchNormalization, in: [conv1, s1, b1, m1, v1], out: normal1}
      - {op: Relu, in: normal1, out: active}
      - {op: Conv, in: [active, w2], out: conv2, pads: [1, 1, 1, 1]}
      - {op: BatchNormalization, in: [conv2, s2, b2, m2, v2], out: normal2}
      - {op: Conv, in: [x, w3], out: conv3, strides: [2, 2]}
      - {op: BatchNormalization, in: [conv3, s3, b3, m3, v3], out: shortcut}
      - {expr: relu(normal2 + shortcut), out: y}
    outputs: [y]
