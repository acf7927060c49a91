# Voice detection on a stream, by Silero: the probability of speech in each 32 ms.
#   python3 graphs/fetch.py graphs/voice_stream.yaml
#   arecord -f S16_LE -r 16000 -t wav | gengine run graphs/voice_stream.yaml --stream -
gengine: 1
inputs: {audio: {type: float32, shape: [1, 512], sample_rate: 16000}}
state:
  context: {type: float32, shape: [1, 64], value: 0, next: tail}
  memory: {type: float32, shape: [2, 1, 128], value: 0, next: next_memory}
nodes:
  - {op: Concat, in: [context, audio], out: window, axis: 1}
  - {op: Split, in: [window, parts], out: [head, tail], axis: 1}
  - {op: Call, graph: silero, in: [window, memory, rate], out: [speech, next_memory]}
outputs: [speech]
constants: {parts: [512, 64], rate: 16000}
subgraphs: {silero: {import: silero_vad.onnx}}
