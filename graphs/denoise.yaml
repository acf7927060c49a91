# Noise suppression for speech, by Westhausen and Meyer's two-stage DTLN, in frames of 8 ms.
# The result is mono at 16 kHz, and 384 samples (24 ms) behind the input.
#   python3 graphs/fetch.py graphs/denoise.yaml
#   gengine run graphs/denoise.yaml --stream noisy.wav --stream-out clean.wav
gengine: 1

inputs:
  noisy: {type: float32, shape: [128], sample_rate: 16000}
state:
  context: {type: float32, value: 0, next: next_context}
  overlap: {type: float32, value: 0, next: next_overlap}
  mask_memory: {type: float32, shape: [1, 2, 128, 2], value: 0, next: next_mask_memory}
  wave_memory: {type: float32, shape: [1, 2, 128, 2], value: 0, next: next_wave_memory}
nodes:
  # The first stage masks the spectrum of the last 512 samples.
  - {op: Unsqueeze, in: noisy, axes: [0], out: batch}
  - {op: sound.STFT, in: [batch, context], out: [spectrum, next_context], convention: tensorflow,
     frame_length: 512, hop: 128, window: rectangular, padding: causal}
  - {op: ReduceL2, in: spectrum, axes: [-1], keepdims: 0, out: magnitude}
  - {op: Call, graph: {import: dtln_1.tflite}, in: [magnitude, mask_memory],
     out: [gain, next_mask_memory]}
  - {op: Unsqueeze, in: gain, axes: [-1], out: gains}
  - {expr: spectrum * gains, out: masked}
  - {op: DFT, in: masked, onesided: 1, inverse: 1, out: column}

  # The second works on those samples, and its blocks are overlapped and added.
  - {op: Squeeze, in: column, axes: [-1], out: rough}
  - {op: Call, graph: {import: dtln_2.tflite}, in: [rough, wave_memory],
     out: [fine, next_wave_memory]}
  - {op: Squeeze, in: fine, axes: [0], out: block}
  - {op: sound.OverlapAdd, in: [block, overlap], hop: 128, out: [clean, next_overlap]}
outputs: [clean]
