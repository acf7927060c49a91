# Turns sentences into embeddings of length 1 with all-MiniLM-L6-v2: 384 numbers for each.
#   python3 graphs/fetch.py graphs/embed.yaml
#   gengine run graphs/embed.yaml -i '["A cat naps.", "The kitten is asleep.", "Taxes rose."]'
# Its tokenizer keeps the first 128 tokens of a sentence.
gengine: 1

inputs:
  sentences: {type: string, shape: [n]}
nodes:
  - {op: text.Encode, tokenizer: minilm_tokenizer.json, in: sentences, out: [ids, mask, types]}
  - {op: Call, graph: {import: minilm.onnx}, in: [ids, mask, types], out: states}

  # The mean of the tokens that are not padding points the same way as their sum.
  - {op: Unsqueeze, in: mask, axes: [2], out: counts}
  - {expr: states * float32(counts), out: kept}
  - {op: ReduceSum, in: kept, axes: [1], keepdims: 0, out: sums}
  - {op: LpNormalization, in: sums, axis: 1, out: embeddings}
outputs: [embeddings]
