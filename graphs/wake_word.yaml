# A wake word, by microWakeWord. `detected` is true for one frame of 30 ms after "Okay Nabu".
#   python3 graphs/fetch.py graphs/wake_word.yaml
#   arecord -f S16_LE -r 16000 -t wav | gengine run graphs/wake_word.yaml --stream -
# For "Hey Jarvis", import hey_jarvis.tflite below and fetch again.
gengine: 1

inputs:
  audio: {type: float32, shape: [480], sample_rate: 16000}
  threshold: {type: float32, shape: [], default: 0.97}
state:
  context: {type: float32, value: 0, next: next_context}
  scores: {type: float32, shape: [1, 4], value: 0, next: next_scores}
  was_above: {type: bool, value: false, next: is_above}
nodes:
  # The front end on which the model was trained gives 40 bands for each 10 ms.
  - {op: sound.MicroFrontend, in: [audio, context], padding: causal, out: [features, next_context]}
  - {op: Unsqueeze, in: features, axes: [0], out: batch}
  - {op: Call, graph: {import: okay_nabu.tflite}, in: batch, out: score}

  # The mean of the last five scores, and the frame in which it passes the threshold.
  - {op: Concat, in: [scores, score], axis: 1, out: five}
  - {op: Split, in: five, split: [1, 4], axis: 1, out: [oldest, next_scores]}
  - {op: ReduceMean, in: five, keepdims: 0, out: probability}
  - {expr: probability > threshold, out: is_above}
  - {expr: is_above and not was_above, out: detected}
outputs: [detected, probability]
