# Voice detection: loops the stateful Silero model over a whole recording, and gives the
# probability of speech for each 32 ms. voice_stream.yaml does the same on a stream.
#   python3 graphs/fetch.py graphs/voice.yaml
#   gengine run graphs/voice.yaml -i recording.wav
gengine: 1

inputs:
  audio: {type: float32, shape: [samples], sample_rate: 16000}
constants:
  first_memory: {type: float32, shape: [2, 1, 128], value: 0}
  no_scores: {type: float32, shape: [0], value: 0}
nodes:
  # A window is a hop and the 64 samples before it. Silence fills the last one.
  - {op: Pad, in: audio, pads: [0, 511], out: padded}
  - {op: sound.Frames, in: padded, frame_length: 576, hop: 512, padding: causal, out: windows}
  - {op: Shape, in: windows, end: 1, out: count}
  - op: While
    in: [[0], first_memory, no_scores]
    cond:
      inputs: [index, memory, scores]
      nodes: [{expr: index < count, out: again}]
      outputs: [again]
    body:
      inputs: [index, memory, scores]
      nodes:
        - {op: Gather, in: [windows, index], out: window}
        - {op: Call, graph: {import: silero_vad.onnx}, in: [window, memory, 16000],
           out: [answer, next_memory]}
        - {op: Squeeze, in: answer, out: score}
        - {op: gengine.Append, in: [scores, score], out: more_scores}
        - {expr: index + 1, out: next_index}
      outputs: [next_index, next_memory, more_scores]
    out: [end, last_memory, speech]
outputs: [speech]
