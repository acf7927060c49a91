# Voice detection on a stream, by Silero: the probability of speech in each 32 ms.
#   python3 graphs/fetch.py graphs/voice_stream.yaml
#   arecord -f S16_LE -r 16000 -t wav | gengine run graphs/voice_stream.yaml --stream -
gengine: 1
inputs: {audio: {type: float32, shape: [1, 512], sample_rate: 16000}}
state:
  context: {type: float32, value: 0, next: tail}
  memory: {type: float32, shape: [2, 1, 128], value: 0, next: next_memory}
nodes:
  - {op: sound.Frames, in: [audio, context], out: [windows, tail],
     frame_length: 576, hop: 512, padding: causal}
  - {op: Squeeze, in: windows, axes: [1], out: window}
  - {op: Call, graph: {import: silero_vad.onnx}, in: [window, memory, 16000],
     out: [speech, next_memory]}
outputs: [speech]
