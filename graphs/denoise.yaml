# Noise suppression for speech, by Westhausen and Meyer's two-stage DTLN, in frames of 8 ms.
# The result is mono at 16 kHz, and 384 samples (24 ms) behind the input.
#   python3 graphs/fetch.py graphs/denoise.yaml
#   gengine run graphs/denoise.yaml --stream noisy.wav --stream-out clean.wav
gengine: 1

inputs:
  noisy: {type: float32, shape: [128], sample_rate: 16000}
state:
  context: {type: float32, shape: [384], value: 0, next: next_context}
  overlap: {type: float32, shape: [384], value: 0, next: next_overlap}
  mask_memory: {type: float32, shape: [1, 2, 128, 2], value: 0, next: next_mask_memory}
  wave_memory: {type: float32, shape: [1, 2, 128, 2], value: 0, next: next_wave_memory}
nodes:
  # A block is the last 512 samples.
  - {op: Concat, in: [context, noisy], out: block, axis: 0}
  - {op: Split, in: [block, parts], out: [oldest, next_context]}

  # The first stage masks its spectrum.
  - {op: Reshape, in: [block, real_shape], out: signal}
  - {op: DFT, in: signal, out: spectrum, onesided: 1}
  - {op: ReduceL2, in: [spectrum, last], out: magnitude, keepdims: 0}
  - {op: Call, graph: mask, in: [magnitude, mask_memory], out: [gain, next_mask_memory]}
  - {op: Unsqueeze, in: [gain, last], out: gains}
  - {op: Mul, in: [spectrum, gains], out: masked}
  - {op: DFT, in: masked, out: masked_signal, onesided: 1, inverse: 1}

  # The second works on the samples, and its blocks are overlapped and added.
  - {op: Squeeze, in: [masked_signal, last], out: rough}
  - {op: Call, graph: wave, in: [rough, wave_memory], out: [fine, next_wave_memory]}
  - {op: Squeeze, in: fine, out: samples}
  - {op: Pad, in: [overlap, one_frame], out: earlier}
  - {op: Add, in: [earlier, samples], out: sum}
  - {op: Split, in: [sum, parts], out: [clean, next_overlap]}
outputs: [clean]

constants:
  parts: [128, 384]
  real_shape: [1, 1, 512, 1]
  last: [-1]
  one_frame: [0, 128]

subgraphs:
  mask: {import: dtln_1.tflite}
  wave: {import: dtln_2.tflite}
