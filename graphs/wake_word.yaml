# A wake word, by microWakeWord. `detected` is true for one frame of 30 ms after "Okay Nabu".
#   python3 graphs/fetch.py graphs/wake_word.yaml
#   arecord -f S16_LE -r 16000 -t wav | gengine run graphs/wake_word.yaml --stream -
# For "Hey Jarvis", import hey_jarvis.tflite below and fetch again.
gengine: 1

inputs:
  audio: {type: float32, shape: [480], sample_rate: 16000}
  threshold: {type: float32, shape: [], default: 0.97}
state:
  scores: {type: float32, shape: [4], value: 0, next: next_scores}
  was_above: {type: bool, value: false, next: is_above}
nodes:
  - {op: Call, graph: front_end, in: audio, out: features}
  - {op: QuantizeLinear, in: [features, feature_scale, feature_zero], out: stored_features}
  - {op: Call, graph: model, in: stored_features, out: stored_score}
  - {op: DequantizeLinear, in: [stored_score, score_scale], out: scaled_score}
  - {op: Squeeze, in: [scaled_score, last], out: score}

  # The mean of the last five scores, and the frame in which it passes the threshold.
  - {op: Concat, in: [scores, score], out: five, axis: 0}
  - {op: Split, in: [five, score_parts], out: [oldest, next_scores]}
  - {op: ReduceMean, in: five, out: probability, keepdims: 0}
  - {op: Greater, in: [probability, threshold], out: is_above}
  - {op: Not, in: was_above, out: was_below}
  - {op: And, in: [was_below, is_above], out: detected}
outputs: [detected, probability]

subgraphs:
  model: {import: okay_nabu.tflite}

  # TFLite Micro's front end, on which the model was trained, in floats: 40 bands for each 10 ms.
  front_end:
    inputs: [audio]
    state:
      context: {type: float32, shape: [352], value: 0, next: next_context}
      noise: {type: float32, shape: [1, 1, 40], value: 0, next: noise_3}
    nodes:
      - {op: Concat, in: [context, audio], out: samples, axis: 0}
      - {op: Split, in: [samples, sample_parts], out: [oldest, next_context]}
      - {op: Reshape, in: [samples, signal_shape], out: signal}
      - {op: HannWindow, in: window_size, out: hann}
      - {op: Pad, in: [hann, window_margins], out: window}
      - {op: STFT, in: [signal, hop, window], out: spectrum}
      - {op: ReduceSumSquare, in: [spectrum, last], out: power, keepdims: 0}
      - {op: Call, graph: mel_matrix, out: triangles}
      - {op: MatMul, in: [power, triangles], out: band_power}
      - {op: Sqrt, in: band_power, out: amplitude}
      - {op: Mul, in: [amplitude, full_scale], out: level}

      # Subtracts a moving average of each band, which stands for the noise.
      - {op: Split, in: level, out: [level_1, level_2, level_3], axis: 1, num_outputs: 3}
      - {op: Call, graph: follow, in: [noise, level_1], out: noise_1}
      - {op: Call, graph: follow, in: [noise_1, level_2], out: noise_2}
      - {op: Call, graph: follow, in: [noise_2, level_3], out: noise_3}
      - {op: Concat, in: [noise_1, noise_2, noise_3], out: noises, axis: 1}
      - {op: Sub, in: [level, noises], out: above_noise}
      - {op: Mul, in: [level, least_share], out: least}
      - {op: Max, in: [above_noise, least], out: quieted}

      # Per-channel amplitude normalisation: ratio² / 4 up to a ratio of 2, and ratio - 1 beyond.
      - {op: Add, in: [noises, gain_offset], out: divisor}
      - {op: Pow, in: [divisor, gain_power], out: gain}
      - {op: Mul, in: [quieted, gain], out: ratio}
      - {op: Min, in: [ratio, knee], out: low}
      - {op: Sub, in: [ratio, low], out: high}
      - {op: Mul, in: [low, low], out: square}
      - {op: Mul, in: [square, quarter], out: curved}
      - {op: Add, in: [curved, high], out: shrunk}

      # The original counts in 64ths, and the model has learnt the steps that this leaves.
      - {op: Mul, in: [shrunk, steps], out: fine}
      - {op: Floor, in: fine, out: whole}
      - {op: Mul, in: [whole, step_size], out: scaled}
      - {op: Max, in: [scaled, one], out: positive}
      - {op: Log, in: positive, out: logarithm}
      - {op: Mul, in: [logarithm, log_scale], out: features}
    outputs: [features]

  follow:
    inputs: [noise, level]
    nodes:
      - {op: Tile, in: [even_and_odd_rates, pairs], out: rates}
      - {op: Sub, in: [level, noise], out: gap}
      - {op: Mul, in: [gap, rates], out: step}
      - {op: Add, in: [noise, step], out: next_noise}
    outputs: [next_noise]

  # Triangles that are even on the mel scale. MelWeightMatrix would round their corners to bins.
  mel_matrix:
    nodes:
      - {op: Range, in: [zero, hertz_limit, bin_hertz], out: hertz}
      - {op: Call, graph: mel, in: hertz, out: mels}
      - {op: Call, graph: mel, in: lowest_hertz, out: bottom}
      - {op: Call, graph: mel, in: highest_hertz, out: top}
      - {op: Sub, in: [top, bottom], out: span}
      - {op: Div, in: [span, intervals], out: spacing}
      - {op: Sub, in: [mels, bottom], out: height}
      - {op: Div, in: [height, spacing], out: place}
      - {op: Unsqueeze, in: [place, last], out: places}
      - {op: Range, in: [one, intervals, one], out: centres}
      - {op: Sub, in: [places, centres], out: offset}
      - {op: Abs, in: offset, out: distance}
      - {op: Sub, in: [one, distance], out: slope}
      - {op: Relu, in: slope, out: triangles}
    outputs: [triangles]

  # Without the usual factor and offset, which cancel above.
  mel:
    inputs: [hertz]
    nodes:
      - {op: Add, in: [hertz, mel_break], out: shifted}
      - {op: Log, in: shifted, out: mels}
    outputs: [mels]

constants:
  last: [-1]
  zero: 0.0
  one: 1.0

  feature_scale: 0.10196079   # 26 / 255
  feature_zero: {type: int8, value: -128}
  score_scale: 0.00390625     # 1 / 256
  score_parts: [1, 4]

  sample_parts: [480, 352]
  signal_shape: [1, -1, 1]
  hop: 160
  window_size: 480
  window_margins: [32, 0]     # to a transform of 512
  full_scale: 32768.0

  bin_hertz: 31.25
  hertz_limit: 8001.0
  lowest_hertz: 125.0
  highest_hertz: 7500.0
  intervals: 41.0
  mel_break: 700.0

  even_and_odd_rates: [0.025, 0.06]
  pairs: [20]
  least_share: 0.05
  gain_offset: 80.0
  gain_power: -0.95
  knee: 2.0
  quarter: 0.25
  steps: 64.0
  step_size: 8.0
  log_scale: 2.5
