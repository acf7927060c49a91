# Voice detection: loops the stateful Silero model over a whole recording, and gives the
# probability of speech for each 32 ms. voice_stream.yaml does the same on a stream.
#   python3 graphs/fetch.py graphs/voice.yaml
#   gengine run graphs/voice.yaml -i recording.wav
gengine: 1

inputs:
  audio: {type: float32, shape: [samples], sample_rate: 16000}
nodes:
  # Silence before the first window, and after the audio to fill the last one.
  - {op: Shape, in: audio, out: length}
  - {op: Pad, in: [audio, margins], out: padded}
  - {op: ConstantOfShape, in: state_shape, out: first_state}
  - {op: ConstantOfShape, in: zero, out: no_scores}
  - {op: While, cond: has_more, body: listen, in: [zero, length, padded, first_state, no_scores],
     out: [end, same_length, same_audio, last_state, speech]}
outputs: [speech]

constants:
  zero: [0]
  hop: [512]
  window: [576]         # a hop, and the 64 samples before it
  margins: [64, 511]
  rate: 16000
  state_shape: [2, 1, 128]

subgraphs:
  silero: {import: silero_vad.onnx}

  has_more:
    inputs: [start, length, audio, state, scores]
    nodes:
      - {op: Less, in: [start, length], out: again}
    outputs: [again]

  listen:
    inputs: [start, length, audio, state, scores]
    nodes:
      - {op: Add, in: [start, window], out: end}
      - {op: Slice, in: [audio, start, end], out: samples}
      - {op: Reshape, in: [samples, window], out: sized}
      - {op: Unsqueeze, in: [sized, zero], out: batch}
      - {op: Call, graph: silero, in: [batch, state, rate], out: [answer, next_state]}
      - {op: Squeeze, in: answer, out: score}
      - {op: gengine.Append, in: [scores, score], out: more_scores}
      - {op: Add, in: [start, hop], out: next_start}
    outputs: [next_start, length, audio, next_state, more_scores]
